//! Checks passwords: a right one that was seen before at once, and every wrong one slowly.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use crossmq_core::{PasswordHash, User};
use parking_lot::RwLock;

use crate::Cost;
use crate::hash::{Parsed, check_length, keyed};
use crate::workers::Workers;

pub struct Passwords {
    workers: Workers,
    /// By user: a keyed hash of its stored hash and its password, so a new password voids the entry.
    cache: RwLock<HashMap<Arc<str>, Vec<u8>>>,
}

impl Passwords {
    /// At most `threads` hashes are computed at once.
    pub fn new(threads: std::num::NonZeroUsize) -> Arc<Self> {
        Arc::new(Self { workers: Workers::new(threads.get()), cache: RwLock::default() })
    }

    pub(crate) async fn hash(&self, password: &[u8], cost: Cost) -> Result<PasswordHash, String> {
        check_length(password)?;
        let password = password.to_vec();
        self.workers.run(Ipv4Addr::UNSPECIFIED.into(), move || cost.hash(&password)).await
    }

    pub(crate) async fn verify(
        self: &Arc<Self>,
        source: IpAddr,
        known: Option<Arc<User>>,
        password: &[u8],
        cost: Cost,
    ) -> Result<Arc<User>, String> {
        check_length(password)?;
        let hash = known.as_ref().and_then(|user| Parsed::new(user.account().password.as_ref()?).ok());
        let candidate = known.zip(hash);
        if let Some((user, hash)) = &candidate
            && self.is_quickly_right(user, hash, password)
        {
            return Ok(user.clone());
        }
        let (passwords, password) = (self.clone(), password.to_vec());
        self.workers.run(source, move || passwords.verify_slowly(candidate, &password, cost)).await
    }

    fn is_quickly_right(&self, user: &User, hash: &Parsed, password: &[u8]) -> bool {
        if let Parsed::Quick { .. } = hash {
            return hash.is_of(&user.name, password);
        }
        let proof = proof(user, password);
        self.cache.read().get(&user.name).is_some_and(|seen| verify_slices_are_equal(seen, &proof).is_ok())
    }

    fn verify_slowly(
        &self,
        candidate: Option<(Arc<User>, Parsed)>,
        password: &[u8],
        cost: Cost,
    ) -> Result<Arc<User>, String> {
        match candidate {
            // Devices that share a login queue up behind the first of them.
            Some((user, hash)) if self.is_quickly_right(&user, &hash, password) => return Ok(user),
            Some((user, hash)) if hash.is_of(&user.name, password) => {
                self.cache.write().insert(user.name.clone(), proof(&user, password));
                return Ok(user);
            }
            Some((_, Parsed::Argon2(_))) => {}
            // So that the time of a refusal does not tell who exists.
            _ => drop(std::hint::black_box(cost.hash(password))),
        }
        Err("wrong password".into())
    }
}

fn proof(user: &User, password: &[u8]) -> Vec<u8> {
    keyed(user.account().password.as_ref().map_or("", |stored| &stored.hash), password)
}

#[cfg(test)]
mod tests {
    use crossmq_core::{Account, Origin};
    use futures::FutureExt;

    use super::*;

    const HERE: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

    fn user(password: PasswordHash) -> Option<Arc<User>> {
        let account = Account { name: "u".into(), password: Some(password), ..Account::default() };
        Some(User::new(account, Origin::Stored).unwrap().into())
    }

    #[tokio::test]
    async fn only_a_right_and_current_password_skips_the_queue() {
        let (passwords, cost) = (Passwords::new(1.try_into().unwrap()), Cost::new(8 << 10, 1).unwrap());
        let (old, new) = (user(cost.hash(b"old").unwrap()), user(cost.hash(b"new").unwrap()));
        passwords.verify(HERE, old.clone(), b"old", cost).await.unwrap();

        let (release, held) = std::sync::mpsc::channel::<()>();
        let mut blocker = Box::pin(passwords.workers.run(HERE, move || Ok(held.recv())));
        assert!((&mut blocker).now_or_never().is_none());
        assert!(passwords.verify(HERE, old.clone(), b"old", cost).now_or_never().unwrap().is_ok());
        let quick = user(crate::keyed_hash("u", b"right").unwrap());
        let refusals = [(old, "wrong"), (new, "old"), (quick, "wrong"), (None, "old")];
        let mut refusals = refusals
            .map(|(known, password)| Box::pin(passwords.verify(HERE, known, password.as_bytes(), cost)));
        assert!(refusals.iter_mut().all(|refusal| refusal.now_or_never().is_none()));
        drop(release);
        for refusal in refusals {
            assert_eq!(refusal.await.unwrap_err(), "wrong password");
        }
    }
}
