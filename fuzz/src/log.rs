//! Collects what the broker logs as an error, which no client should be able to cause.

use std::io::{self, Write};
use std::sync::{Mutex, Once};

static ERRORS: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Errors;

impl Write for Errors {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        ERRORS.lock().unwrap().write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The errors since the last call.
pub(crate) fn take_errors() -> String {
    static START: Once = Once::new();
    START.call_once(|| {
        tracing_subscriber::fmt().with_max_level(tracing::Level::ERROR).with_writer(|| Errors).init();
    });
    String::from_utf8_lossy(&std::mem::take(&mut *ERRORS.lock().unwrap())).into_owned()
}
