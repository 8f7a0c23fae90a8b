//! Rules of the message model.
