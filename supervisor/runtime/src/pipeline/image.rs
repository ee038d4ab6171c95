//! Makes an image fit for any provider: upright, no larger than is looked at, and opaque.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use ganger_models::Image;
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Limits, Rgb, RgbImage,
};

pub(super) const MAX_FILE: usize = 20 << 20;
/// Providers scale a longer side down to about this.
const MAX_SIDE: u32 = 1568;
/// Beyond this it is a photograph, for which JPEG is better.
const MAX_PNG: usize = 600 << 10;

pub(super) fn is_image(file: &[u8]) -> bool {
    image::guess_format(file).is_ok_and(|format| format.reading_enabled())
}

pub(super) async fn prepare(name: &str, file: Vec<u8>) -> Result<Image, String> {
    if file.len() > MAX_FILE {
        return Err(format!("it is over the limit of {} MiB", MAX_FILE >> 20));
    }
    if !is_image(&file) {
        return Err("it is not a PNG, JPEG, GIF or WebP image".into());
    }
    let name = name.to_owned();
    let done = tokio::task::spawn_blocking(move || convert(&name, &file)).await;
    done.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

fn convert(name: &str, file: &[u8]) -> ImageResult<Image> {
    let mut decoder = ImageReader::new(Cursor::new(file)).with_guessed_format()?.into_decoder()?;
    // A small file can claim any size.
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    let (width, height, size) = (picture.width(), picture.height(), file.len().div_ceil(1024));
    if width.max(height) > MAX_SIDE {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
    }
    let picture = on_white(picture);
    let encoded = |format: ImageFormat| {
        let mut file = Cursor::new(Vec::new());
        picture.write_to(&mut file, format).map(|()| (format, file.into_inner()))
    };
    let (format, data) = match encoded(ImageFormat::Png)? {
        (_, png) if png.len() > MAX_PNG => encoded(ImageFormat::Jpeg)?,
        png => png,
    };
    Ok(Image {
        description: format!("{name}, an image of {width}x{height} pixels and {size} KiB"),
        media_type: format.to_mime_type().into(),
        data: BASE64_STANDARD.encode(data).into(),
    })
}

/// Providers put what is transparent on black, where dark lines are lost.
fn on_white(picture: DynamicImage) -> RgbImage {
    let picture = picture.into_rgba8();
    RgbImage::from_fn(picture.width(), picture.height(), |x, y| {
        let [red, green, blue, alpha] = picture.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|colour| (255 - (255 - colour) * alpha / 255) as u8))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_transparent_image_is_scaled_and_put_on_white() {
        let mut file = Cursor::new(Vec::new());
        image::RgbaImage::new(2 * MAX_SIDE, 4).write_to(&mut file, ImageFormat::Png).unwrap();
        let sent = convert("logo.png", file.get_ref()).unwrap();
        assert!(sent.description.starts_with("logo.png, an image of 3136x4 pixels"));
        let seen = image::load_from_memory(&BASE64_STANDARD.decode(&*sent.data).unwrap()).unwrap();
        assert_eq!(seen, RgbImage::from_pixel(MAX_SIDE, 2, Rgb([255; 3])).into());
    }
}
