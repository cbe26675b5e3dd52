//! What these tests start from: the real binaries, and a PostgreSQL and a NATS for each test.

use std::io::Write;

pub use bustia_devkit::stack::Stack;
pub use bustia_devkit::testing::prelude::*;

pub type System = bustia_devkit::testing::System<Stack>;
pub type Sender = bustia_devkit::testing::Sender<Stack>;

/// Says so when a test cannot be run for want of root.
pub fn has_root_for(what: &str) -> std::io::Result<bool> {
    let is_root = nix::unistd::Uid::effective().is_root();
    if !is_root {
        // Straight to standard error, which a test's capture does not hide.
        writeln!(std::io::stderr(), "not run: {what} needs root")?;
    }
    Ok(is_root)
}
