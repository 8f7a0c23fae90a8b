//! A client's view of the broker's output, written apart from the codec so that each checks the other.
#![allow(clippy::unwrap_used)]

use crate::codec::Version;

pub(crate) const VERSIONS: [Version; 3] = [Version::V1_0, Version::V1_1, Version::V1_2];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Parsed {
    pub(crate) command: String,
    pub(crate) headers: Vec<(Vec<u8>, Vec<u8>)>,
    pub(crate) body: Vec<u8>,
}

impl Parsed {
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(key, _)| key == name.as_bytes())?;
        Some(str::from_utf8(value).unwrap())
    }

    /// The headers as `name:value`, in order.
    #[cfg(test)]
    pub(crate) fn lines(&self) -> Vec<String> {
        let text = |bytes| String::from_utf8_lossy(bytes);
        self.headers.iter().map(|(name, value)| format!("{}:{}", text(name), text(value))).collect()
    }
}

/// Panics on anything but whole, legal frames that end in NUL and LF.
pub(crate) fn parse_frames(mut bytes: &[u8], version: Version) -> Vec<Parsed> {
    let mut frames = Vec::new();
    while !bytes.is_empty() {
        let command = String::from_utf8(take_line(&mut bytes).to_vec()).unwrap();
        if command.is_empty() {
            continue;
        }
        let escaped = version != Version::V1_0 && command != "CONNECTED";
        let read = |text: &[u8]| if escaped { unescape(text, version) } else { text.to_vec() };
        let mut frame = Parsed { command, headers: Vec::new(), body: Vec::new() };
        while let line @ [_, ..] = take_line(&mut bytes) {
            assert!(!line.contains(&0) && !line.ends_with(b"\r"), "{}", line.escape_ascii());
            let colon = line.iter().position(|&byte| byte == b':').unwrap();
            frame.headers.push((read(&line[..colon]), read(&line[colon + 1..])));
        }
        let len = frame.get("content-length").map_or(0, |len| len.parse().unwrap());
        frame.body = bytes[..len].to_vec();
        bytes = bytes[len..].strip_prefix(b"\0\n").unwrap();
        frames.push(frame);
    }
    frames
}

fn take_line<'a>(bytes: &mut &'a [u8]) -> &'a [u8] {
    let end = bytes.iter().position(|&byte| byte == b'\n').unwrap();
    &bytes.split_off(..=end).unwrap()[..end]
}

fn unescape(text: &[u8], version: Version) -> Vec<u8> {
    let mut bytes = text.iter().copied();
    std::iter::from_fn(|| {
        Some(match bytes.next()? {
            b':' => panic!("a bare colon"),
            b'\\' => match bytes.next() {
                Some(b'\\') => b'\\',
                Some(b'c') => b':',
                Some(b'n') => b'\n',
                Some(b'r') if version == Version::V1_2 => b'\r',
                other => panic!("undefined escape {other:?}"),
            },
            byte => byte,
        })
    })
    .collect()
}
