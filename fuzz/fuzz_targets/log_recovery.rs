//! Recovery, check and salvage of a damaged data folder. In half of the runs the checksums are put right
//! afterwards, so that the damage reaches what lies behind them. The format is in `docs/storage.md`.
#![no_main]

use std::ops::Range;

use crossmq_fuzz::Choices;
use crossmq_store::fuzzing::{Files, Sample, check_salvage};

const HEADER_BYTES: usize = 52;
const CHECKPOINT: &str = "checkpoint";

thread_local! {
    static SAMPLES: Vec<Sample> = (0..8).map(Sample::new).collect();
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| SAMPLES.with(|samples| crossmq_fuzz::within_memory(
    32 << 20,
    || {
        let mut choices = Choices::new(input);
        let sample = &samples[choices.below(samples.len())];
        let (mut files, is_forged, salvages) = (sample.files.clone(), choices.one_in(2), choices.one_in(8));
        let stamp = &sample.files[CHECKPOINT][16..24];
        for _ in 0..=choices.below(4) {
            damage(&mut files, stamp, is_forged, &mut choices);
        }
        if is_forged {
            files.values_mut().for_each(|bytes| put_checksums_right(bytes, stamp));
            sample.check_forged(&files);
        } else {
            sample.check_damaged(&files);
        }
        if salvages {
            check_salvage(&files);
        }
    }
)));

fn damage(files: &mut Files, stamp: &[u8], is_forged: bool, choices: &mut Choices<'_>) {
    let names: Vec<_> = files.keys().filter(|name| name.ends_with(".log") || *name == CHECKPOINT).collect();
    let Some(name) = names.iter().rev().nth(choices.below(names.len().max(1))).map(|name| name.to_string())
    else {
        return;
    };
    let bytes = files.get_mut(&name).unwrap();
    // Headers and operations are a small part of a file, so places count from the edges of frames.
    let edges: Vec<_> = [0, bytes.len()].into_iter().chain(frame_starts(bytes, stamp)).collect();
    let at = (choices.pick(&edges) + usize::from(choices.byte())).saturating_sub(128).min(bytes.len());
    match choices.below(8) {
        0 => drop(files.remove(&name)),
        1 => bytes.truncate(at),
        2 => bytes.iter_mut().skip(at).take(choices.number()).for_each(|byte| *byte = 0),
        3 => {
            let from = choices.pick(&edges);
            let len = choices.number().min(bytes.len() - from.max(at));
            bytes.copy_within(from..from + len, at);
        }
        4 | 5 if is_forged => append_frame(bytes, stamp, choices.bytes(), choices.bytes()),
        _ => bytes.iter_mut().skip(at).zip(choices.bytes()).for_each(|(byte, bits)| *byte ^= bits),
    }
}

fn frame_starts(bytes: &[u8], stamp: &[u8]) -> Vec<usize> {
    let in_manifest = if bytes.starts_with(b"CrossMQ\n") { 17 } else { 0 };
    let mut starts: Vec<_> = (in_manifest..bytes.len().saturating_sub(HEADER_BYTES - 1)).collect();
    starts.retain(|&at| bytes[at] == stamp[0] && bytes[at..].starts_with(stamp));
    starts
}

fn number(bytes: &[u8], at: usize, len: usize) -> usize {
    bytes.iter().skip(at).take(len).rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}

/// Behind the last one, with one blob and these operations.
fn append_frame(bytes: &mut Vec<u8>, stamp: &[u8], blob: &[u8], ops: &[u8]) {
    let Some(&last) = frame_starts(bytes, stamp).last() else { return };
    let len = HEADER_BYTES + number(bytes, last + 24, 2) + number(bytes, last + 32, 2);
    let address = number(bytes, last + 8, 4) + len;
    bytes.resize(last + len, 0);
    bytes.extend(stamp);
    bytes.extend(
        [address, address, 8 + blob.len(), ops.len()].iter().flat_map(|&it| (it as u64).to_le_bytes()),
    );
    bytes.extend([&[0; 12], &(blob.len() as u64).to_le_bytes()[..], blob, ops].concat());
    if bytes.starts_with(b"CrossMQ\n") {
        let file_bytes = (bytes.len() as u64).to_le_bytes();
        bytes[48..56].copy_from_slice(&file_bytes);
    }
}

fn put_checksums_right(bytes: &mut [u8], stamp: &[u8]) {
    for start in frame_starts(bytes, stamp) {
        let mut blob = start + HEADER_BYTES;
        let ops = blob + number(bytes, start + 24, 4);
        while blob < ops.min(bytes.len()) {
            let contents = blob + 8..blob + 8 + number(bytes, blob, 4);
            put_checksum(bytes, contents.clone(), blob + 4, u32::MAX);
            blob = contents.end;
        }
        put_checksum(bytes, ops..ops + number(bytes, start + 32, 4), start + 44, 0);
        put_checksum(bytes, start..start + 48, start + 48, 0);
    }
    if bytes.starts_with(b"CrossMQ\n") {
        let end = 64 + 8 * number(bytes, 56, 4);
        put_checksum(bytes, 0..12, 12, 0);
        put_checksum(bytes, 0..end, end, 0);
    }
}

fn put_checksum(bytes: &mut [u8], of: Range<usize>, at: usize, inverted_bits: u32) {
    if let (Some(checksum), Some(place)) = (bytes.get(of).map(crc32fast::hash), bytes.get_mut(at..at + 4)) {
        place.copy_from_slice(&(checksum ^ inverted_bits).to_le_bytes());
    }
}
