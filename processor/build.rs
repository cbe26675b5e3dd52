fn main() {
    // The migrations are embedded, and Cargo does not see a new one by itself. The folder is a link, so that
    // `cargo package` takes them along.
    println!("cargo:rerun-if-changed=migrations");
}
