//! `cargo fuzz run --fuzz-dir .fuzz readers`. The first byte of an input picks the reader.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| stoptest::read_anything(input));
