//! What must hold for any definitions file.

use crossmq_core::{Broker, Timestamp};
use serde_json::Value as Json;

use super::import::Import;
use super::{export, load};
use crate::fields::Fields;

/// A file is refused with no effect, or its export imports whole and is then exported the same.
/// Tells whether it was taken.
pub fn round_trip(file: &[u8], only_vhost: Option<&str>) -> bool {
    let Ok(fields) = Fields::parse(file) else { return false };
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("it needs no driver");
    let _entered = runtime.enter();
    let [first, second] = [(); 2].map(|()| Broker::in_memory(Default::default()).0);
    let exported = |broker: &Broker| -> Json { export::file(broker, &broker.vhosts(), only_vhost) };
    let outcome = Import::check(&first, fields, only_vhost).and_then(Import::apply);
    match &outcome {
        Err(failure) => assert_eq!(exported(&first), exported(&second), "despite {failure:?}"),
        Ok(_) => {
            let export = exported(&first);
            let skipped =
                load(&second, export.to_string().as_bytes(), only_vhost).expect("an export is refused");
            // Such a tag is kept, and pointed out each time.
            assert!(skipped.iter().all(|what| what.contains("grants nothing")), "{skipped:?}");
            assert_eq!(exported(&second), export);
        }
    }
    for broker in [first, second] {
        for vhost in broker.vhosts() {
            broker.delete_vhost(vhost.name(), Timestamp::now()).expect("it exists");
        }
    }
    outcome.is_ok()
}
