//! A server's answers, as text and images for a model.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ganger_runtime::pipeline::ToolOutput;
use rmcp::model::{
    CallToolResult, ContentBlock, GetPromptResult, Prompt, ReadResourceResult, Resource,
    ResourceContents, ResourceTemplate,
};

pub(crate) fn of_call(result: CallToolResult) -> ToolOutput {
    let mut output = Gathered::default();
    result.content.into_iter().for_each(|block| output.block(block));
    // A server should repeat structured content as text. A text of under half its size does not.
    let said: usize = output.lines.iter().map(String::len).sum();
    let data = result.structured_content.map(|it| it.to_string());
    output.lines.extend(data.filter(|data| said < data.len() / 2));
    ToolOutput { ok: result.is_error != Some(true), ..output.finish() }
}

pub(crate) fn of_resource(result: ReadResourceResult) -> ToolOutput {
    let mut output = Gathered::default();
    result.contents.into_iter().for_each(|contents| output.resource(contents));
    output.finish()
}

pub(crate) fn of_prompt(result: GetPromptResult) -> ToolOutput {
    let mut output = Gathered::default();
    for message in result.messages {
        output.lines.push(format!("{:?}:", message.role));
        output.block(message.content);
    }
    output.finish()
}

pub(crate) fn of_resources(resources: &[Resource], templates: &[ResourceTemplate]) -> ToolOutput {
    let resources = resources.iter().map(|it| (&it.uri, &it.name, &it.description));
    let templates = templates.iter().map(|it| (&it.uri_template, &it.name, &it.description));
    listing(
        resources
            .chain(templates)
            .map(|(uri, name, about)| format!("{uri}  {}", about.as_ref().unwrap_or(name))),
    )
}

pub(crate) fn of_prompts(prompts: &[Prompt]) -> ToolOutput {
    listing(prompts.iter().map(|prompt| {
        let arguments = prompt.arguments.iter().flatten().map(|argument| {
            format!("{}{}", argument.name, if argument.required == Some(true) { "" } else { "?" })
        });
        let about = prompt.description.as_deref().unwrap_or_default();
        format!("{}({})  {about}", prompt.name, arguments.collect::<Vec<_>>().join(", "))
    }))
}

fn listing(lines: impl Iterator<Item = String>) -> ToolOutput {
    Gathered { lines: lines.collect(), images: Vec::new() }.finish()
}

#[derive(Default)]
struct Gathered {
    lines: Vec<String>,
    images: Vec<Vec<u8>>,
}

impl Gathered {
    fn block(&mut self, block: ContentBlock) {
        match block {
            ContentBlock::Text(text) => self.lines.push(text.text),
            ContentBlock::Image(image) => self.binary(&image.mime_type, &image.data),
            ContentBlock::Audio(audio) => self.binary(&audio.mime_type, &audio.data),
            ContentBlock::Resource(embedded) => self.resource(embedded.resource),
            ContentBlock::ResourceLink(link) => self.lines.push(format!("[resource {}]", link.uri)),
            _ => self.lines.push("[content of an unknown kind]".into()),
        }
    }

    fn resource(&mut self, contents: ResourceContents) {
        match contents {
            ResourceContents::TextResourceContents { text, .. } => self.lines.push(text),
            ResourceContents::BlobResourceContents { mime_type, blob, .. } => {
                self.binary(mime_type.as_deref().unwrap_or("data"), &blob);
            }
            _ => self.lines.push("[a resource of an unknown kind]".into()),
        }
    }

    fn binary(&mut self, kind: &str, base64: &str) {
        let line = match BASE64_STANDARD.decode(base64) {
            Ok(text) if kind.starts_with("text/") => String::from_utf8_lossy(&text).into(),
            Ok(image) if kind.starts_with("image/") => {
                self.images.push(image);
                format!("[{kind}]")
            }
            _ => format!("[{kind}, which cannot be shown]"),
        };
        self.lines.push(line);
    }

    fn finish(self) -> ToolOutput {
        let text = if self.lines.is_empty() { "[nothing]".into() } else { self.lines.join("\n") };
        ToolOutput { ok: true, text, images: self.images }
    }
}
