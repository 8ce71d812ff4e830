//! The first byte of an input picks the reader. docs/architecture.md has the command.

#![no_main]

libfuzzer_sys::fuzz_target!(
    // libFuzzer's own hook would abort on the decoders' panics, which we catch. Others still abort.
    init: drop(std::panic::take_hook()),
    |input: &[u8]| stoptest::read_anything(input)
);
