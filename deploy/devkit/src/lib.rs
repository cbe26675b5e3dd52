//! Runs Bustia from outside, as Meta and an operator would: real binaries, PostgreSQL and NATS.
//! It shares no code with the product, so it cannot share a mistake with it.

pub mod bench;
pub mod caller;
pub mod faults;
pub mod graph;
pub mod local;
pub mod meta;
pub mod receiver;
pub mod released;
pub mod stack;
pub mod testing;
pub mod wait;

pub fn http() -> reqwest::Client {
    #[allow(deprecated, reason = "the product uses ring too")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none());
    client
        .tls_certs_only([])
        .timeout(std::time::Duration::from_secs(90))
        .build()
        .expect("the settings are fixed")
}
