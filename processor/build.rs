fn main() {
    // The migrations are embedded, and Cargo does not see a new one by itself.
    println!("cargo:rerun-if-changed=../migrations");
}
