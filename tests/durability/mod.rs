//! Nothing that was confirmed is lost, and memory and disk stay within their limits.

mod data_folder;
mod kill_loop;
mod pressure;
mod restart;
mod state;
