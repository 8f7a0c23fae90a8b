//! The formats of password hashes: our own, RabbitMQ's and Mosquitto's.

use std::num::NonZeroU32;
use std::sync::LazyLock;

use argon2::{Algorithm, Argon2, Params, PasswordHasher, PasswordVerifier, Version};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::{digest, hmac, pbkdf2};
use base64::prelude::{BASE64_STANDARD, Engine};
use crossmq_core::{HashAlgorithm, PasswordHash};
use md5::{Digest, Md5};

const MAX_PASSWORD_BYTES: usize = 1024;
/// Each login with an imported hash costs what the hash says, so that has bounds.
const MAX_MEMORY_KIB: u32 = 1 << 20;
const MAX_PASSES: u32 = 64;
const MAX_ITERATIONS: u32 = 2_000_000;
const RABBIT_SALT_BYTES: usize = 4;

/// Of a new Argon2id hash.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    memory_kib: u32,
    passes: u32,
}

impl Cost {
    pub fn new(memory_bytes: u64, passes: u32) -> Result<Self, String> {
        let memory_kib = u32::try_from(memory_bytes >> 10).unwrap_or(u32::MAX);
        if !(Params::MIN_M_COST..=MAX_MEMORY_KIB).contains(&memory_kib) || !(1..=MAX_PASSES).contains(&passes)
        {
            return Err(format!("a hash must take from 8KiB to 1GiB, and from 1 to {MAX_PASSES} passes"));
        }
        Ok(Self { memory_kib, passes })
    }

    pub(crate) fn hash(self, password: &[u8]) -> Result<PasswordHash, String> {
        let params = Params::new(self.memory_kib, self.passes, 1, None).map_err(|error| error.to_string())?;
        let hasher = Argon2::new(Algorithm::Argon2id, Version::V0x13, params);
        let hash =
            hasher.hash_password_with_salt(password, &random::<16>()).map_err(|error| error.to_string())?;
        Ok(PasswordHash { algorithm: HashAlgorithm::Argon2, hash: hash.to_string() })
    }
}

pub(crate) enum Parsed {
    Argon2(Box<argon2::PasswordHash>),
    Pbkdf2 {
        iterations: NonZeroU32,
        salt: Vec<u8>,
        expected: Vec<u8>,
    },
    /// One round of a plain hash function.
    Quick {
        algorithm: HashAlgorithm,
        salt: Vec<u8>,
        expected: Vec<u8>,
    },
}

impl Parsed {
    pub(crate) fn new(hash: &PasswordHash) -> Result<Self, String> {
        Self::parse(hash)
            .ok_or_else(|| format!("not a valid {:?} password hash, or too costly", hash.algorithm))
    }

    fn parse(PasswordHash { algorithm, hash }: &PasswordHash) -> Option<Self> {
        let decode = |text: &str| BASE64_STANDARD.decode(text).ok();
        let quick = |salt, expected: Vec<u8>| {
            let is_whole = expected.len() == quick_digest(*algorithm, "", b"", b"").len();
            is_whole.then_some(Self::Quick { algorithm: *algorithm, salt, expected })
        };
        match (algorithm, &hash.split('$').collect::<Vec<_>>()[..]) {
            (HashAlgorithm::Argon2, _) => {
                let parsed = argon2::PasswordHash::new(hash).ok()?;
                let params = Params::try_from(&parsed).ok()?;
                Cost::new(u64::from(params.m_cost()) << 10, params.t_cost()).ok()?;
                Algorithm::new(parsed.algorithm.as_str()).ok()?;
                parsed.hash.is_some().then(|| Self::Argon2(parsed.into()))
            }
            (HashAlgorithm::Mosquitto, ["", "6", salt, expected]) => quick(decode(salt)?, decode(expected)?),
            (HashAlgorithm::Mosquitto, ["", "7", iterations, salt, expected]) => Some(Self::Pbkdf2 {
                iterations: iterations
                    .parse()
                    .ok()
                    .filter(|count: &NonZeroU32| count.get() <= MAX_ITERATIONS)?,
                salt: decode(salt)?,
                expected: decode(expected).filter(|expected| expected.len() == digest::SHA512_OUTPUT_LEN)?,
            }),
            (HashAlgorithm::Mosquitto, _) => None,
            (HashAlgorithm::Keyed, _) => quick(Vec::new(), decode(hash)?),
            _ => {
                let bytes = decode(hash)?;
                let (salt, expected) = bytes.split_at_checked(RABBIT_SALT_BYTES)?;
                quick(salt.into(), expected.into())
            }
        }
    }

    pub(crate) fn is_of(&self, user: &str, password: &[u8]) -> bool {
        match self {
            Self::Argon2(hash) => Argon2::default().verify_password(password, &**hash).is_ok(),
            Self::Pbkdf2 { iterations, salt, expected } => {
                pbkdf2::verify(pbkdf2::PBKDF2_HMAC_SHA512, *iterations, salt, password, expected).is_ok()
            }
            Self::Quick { algorithm, salt, expected } => {
                verify_slices_are_equal(&quick_digest(*algorithm, user, salt, password), expected).is_ok()
            }
        }
    }
}

fn quick_digest(algorithm: HashAlgorithm, user: &str, salt: &[u8], password: &[u8]) -> Vec<u8> {
    let sha = |function, parts: [&[u8]; 2]| digest::digest(function, &parts.concat()).as_ref().to_vec();
    match algorithm {
        HashAlgorithm::RabbitSha256 => sha(&digest::SHA256, [salt, password]),
        HashAlgorithm::RabbitSha512 => sha(&digest::SHA512, [salt, password]),
        HashAlgorithm::RabbitMd5 => Md5::digest([salt, password].concat()).to_vec(),
        HashAlgorithm::Mosquitto => sha(&digest::SHA512, [password, salt]),
        HashAlgorithm::Keyed | HashAlgorithm::Argon2 => keyed(user, password),
    }
}

/// Of no use outside this process, which alone has the key. `context` holds no NUL.
pub(crate) fn keyed(context: &str, password: &[u8]) -> Vec<u8> {
    static KEY: LazyLock<hmac::Key> = LazyLock::new(|| hmac::Key::new(hmac::HMAC_SHA256, &random::<32>()));
    hmac::sign(&KEY, &[context.as_bytes(), b"\0", password].concat()).as_ref().to_vec()
}

fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    bytes
}

pub(crate) fn check_length(password: &[u8]) -> Result<(), String> {
    match password.len() {
        1..=MAX_PASSWORD_BYTES => Ok(()),
        _ => Err(format!("a password must have from 1 to {MAX_PASSWORD_BYTES} bytes")),
    }
}

/// For a password from the configuration. It is never stored, so a slow hash would only delay the start.
pub fn keyed_hash(user: &str, password: &[u8]) -> Result<PasswordHash, String> {
    check_length(password)?;
    Ok(PasswordHash { algorithm: HashAlgorithm::Keyed, hash: BASE64_STANDARD.encode(keyed(user, password)) })
}

/// Tells the algorithm by the look of the hash.
pub fn recognize_hash(hash: &str) -> Result<PasswordHash, String> {
    use HashAlgorithm::{Argon2, Mosquitto, RabbitMd5, RabbitSha256, RabbitSha512};
    [Argon2, Mosquitto, RabbitSha256, RabbitSha512, RabbitMd5]
        .into_iter()
        .map(|algorithm| PasswordHash { algorithm, hash: hash.trim().into() })
        .find(|candidate| Parsed::parse(candidate).is_some())
        .ok_or_else(|| "not an Argon2, RabbitMQ or Mosquitto password hash, or too costly".into())
}

/// The `NAME:HASH` lines of a Mosquitto password file.
pub fn mosquitto_users(file: &str) -> Result<Vec<(String, PasswordHash)>, String> {
    let lines = file.lines().map(str::trim).zip(1..);
    let user = |line: &str| {
        let (name, hash) = line.rsplit_once(':').ok_or("expected NAME:HASH")?;
        Ok((name.to_owned(), recognize_hash(hash)?))
    };
    lines
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
        .map(|(line, number)| user(line).map_err(|cause: String| format!("line {number}: {cause}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of `test12`. Mosquitto's are as `mosquitto_passwd` wrote them.
    const FOREIGN: [(HashAlgorithm, &str); 5] = [
        (HashAlgorithm::RabbitSha256, "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR"),
        (
            HashAlgorithm::RabbitSha512,
            "kI3GChuNuIYf8lRbCCxZjgjKwsY19ns6+uFO0zcXRBGA/XGJPYD8OWMy7EB8TaOmAzjP2azv84GbINYwX2cDWb4DHnc=",
        ),
        (HashAlgorithm::RabbitMd5, "kI3GChNpte2FApYFXScl+0dIluk="),
        (
            HashAlgorithm::Mosquitto,
            "$6$VXSZ6jPjqKLfVmdF$q/lO2C7Gs3i+vFMzCuhis+zW8KHgz1vYv5A4xTYub/pxlNcBF4LEGbv82/SXrReCg5KOvBxUYokpkMfkUHN6eA==",
        ),
        (
            HashAlgorithm::Mosquitto,
            "$7$101$7sqSAtN28P0ZHMG2$OEfbd2bxGnoOw+rK4Nul9r87JSdy3ljJiop2t5qlrEUY4anyuaJZUE3vvK/OAAZj9xmBeg0fPYeJ9XtitSM6IQ==",
        ),
    ];

    #[test]
    fn each_format_is_recognized_and_takes_only_its_password() {
        let own = Cost::new(8 << 10, 1).unwrap().hash(b"test12").unwrap();
        for (algorithm, text) in FOREIGN.into_iter().chain([(HashAlgorithm::Argon2, &*own.hash)]) {
            let hash = recognize_hash(text).unwrap();
            assert_eq!(hash.algorithm, algorithm);
            let parsed = Parsed::new(&hash).unwrap();
            assert!(parsed.is_of("u", b"test12") && !parsed.is_of("u", b"test13"), "{text}");
        }
    }

    #[test]
    fn same_password_gets_a_new_salt() {
        let cost = Cost::new(8 << 10, 1).unwrap();
        assert_ne!(cost.hash(b"a").unwrap(), cost.hash(b"a").unwrap());
    }

    #[test]
    fn cut_or_ruinous_hash_is_refused() {
        let ruinous = "$argon2id$v=19$m=4000000000,t=1,p=1$c2FsdHNhbHQ$c2FsdHNhbHRzYWx0c2FsdA";
        let endless = FOREIGN[4].1.replace("$101$", "$4000000000$");
        for text in ["", "AAAAAA==", "$6$$", "$7$101$AAAA$", "$argon2id$v=19$m=8,t=1,p=1", ruinous, &endless]
        {
            assert!(recognize_hash(text).is_err(), "{text}");
        }
    }

    #[test]
    fn bad_line_of_a_password_file_is_named_but_not_shown() {
        let good = format!("# devices\r\n\r\naa:bb:{}\r\n", FOREIGN[4].1);
        assert_eq!(mosquitto_users(&good).unwrap()[0].0, "aa:bb");
        let error = mosquitto_users(&format!("{good}cc:hunter2")).unwrap_err();
        assert!(error.starts_with("line 4") && !error.contains("hunter2"), "{error}");
    }
}
