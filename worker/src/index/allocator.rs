//! Gives tree-sitter mimalloc, with which it parses a quarter faster. For the whole program that
//! would cost half a millisecond at each start.

use std::ffi::c_void;
use std::process::abort;
use std::sync::Once;

use libmimalloc_sys::{mi_calloc, mi_free, mi_malloc, mi_realloc};
use tree_sitter::{Allocator, set_allocator};

/// Call this before any other use of tree-sitter.
pub(super) fn install() {
    static INSTALLED: Once = Once::new();
    // SAFETY: the four are of one family and never give null. Every thread passes through here
    // before it makes a parser, so no object is alive and no other call is under way.
    INSTALLED.call_once(|| unsafe {
        set_allocator(Some(Allocator { malloc, calloc, realloc, free: mi_free }));
    });
}

extern "C" fn malloc(size: usize) -> *mut c_void {
    // SAFETY: takes no pointer.
    or_abort(unsafe { mi_malloc(size) })
}

extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: takes no pointer.
    or_abort(unsafe { mi_calloc(count, size) })
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: tree-sitter passes only null, or what it got from these functions.
    or_abort(unsafe { mi_realloc(block, size) })
}

fn or_abort(block: *mut c_void) -> *mut c_void {
    if block.is_null() { abort() } else { block }
}
