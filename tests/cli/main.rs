//! The product as it is used: through its command line.

mod checks;
mod desk;
mod faults;
mod input;
mod limits;
mod reach;
mod replay;
mod stored;
mod suites;
#[cfg(target_os = "linux")]
mod surroundings;
mod waits;
mod yardstick;
