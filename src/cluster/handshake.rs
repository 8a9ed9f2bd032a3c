//! How two processes show each other that they know the secret, without sending it.
//!
//! Each greets with a fresh nonce, and proves itself with an HMAC-SHA256 of its role and both
//! greetings. The caller proves first, so a stranger learns nothing to test guesses against. Only
//! then do they tell each other who they are and what they check.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use crate::checkpoint::Fingerprint;

const CALLER: &[u8; 16] = b"dmx-check caller";
const CALLED: &[u8; 16] = b"dmx-check called";
/// What a caller is sent in place of a proof, if its own was wrong.
const REFUSAL: [u8; 32] = [0; 32];
/// Room for a model's text, escaped.
const MAX_INTRODUCTION: u64 = 64 << 20;

/// What a process says of itself. It is sent as JSON, which any other version can read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Member {
    pub index: usize,
    pub size: usize,
    /// All processes must have the same.
    #[serde(rename = "terms")]
    pub fingerprint: Fingerprint,
}

#[derive(Debug, thiserror::Error)]
pub enum HandshakeError {
    #[error("it has another secret")]
    Secret,
    #[error("it is not a dmx-check process")]
    Stranger,
    #[error("{}", .0.kind())]
    Io(#[from] io::Error),
}

pub fn call(mut socket: &TcpStream, secret: &str, own: &Member) -> Result<Member, HandshakeError> {
    let (caller, called) = greet(socket, CALLER, CALLED)?;
    let proof = |role| proof(secret, role, caller, called);
    socket.write_all(&proof(CALLER).finalize().into_bytes())?;
    proof(CALLED).verify_slice(&read::<32>(socket)?).map_err(|_| HandshakeError::Secret)?;
    introduce(socket, own)?;
    Ok(hear(socket)?)
}

pub fn answer(
    mut socket: &TcpStream,
    secret: &str,
    own: &Member,
) -> Result<Member, HandshakeError> {
    let (called, caller) = greet(socket, CALLED, CALLER)?;
    let proof = |role| proof(secret, role, caller, called);
    if proof(CALLER).verify_slice(&read::<32>(socket)?).is_err() {
        socket.write_all(&REFUSAL)?;
        return Err(HandshakeError::Secret);
    }
    socket.write_all(&proof(CALLED).finalize().into_bytes())?;
    let other = hear(socket)?;
    introduce(socket, own)?;
    Ok(other)
}

type Nonce = [u8; 32];

/// Gives this side's nonce and the other's.
fn greet(
    mut socket: &TcpStream,
    own: &[u8],
    other: &[u8; 16],
) -> Result<(Nonce, Nonce), HandshakeError> {
    let mut nonce = Nonce::default();
    getrandom::fill(&mut nonce).map_err(|error| io::Error::other(error.to_string()))?;
    socket.write_all(&[own, &nonce].concat())?;
    if read(socket)? != *other {
        return Err(HandshakeError::Stranger);
    }
    Ok((nonce, read(socket)?))
}

fn proof(secret: &str, role: &[u8; 16], caller: Nonce, called: Nonce) -> Hmac<Sha256> {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("a key has any length");
    mac.chain_update(role).chain_update(caller).chain_update(called)
}

fn introduce(mut socket: &TcpStream, own: &Member) -> io::Result<()> {
    let json = serde_json::to_vec(own)?;
    socket.write_all(&[&(json.len() as u64).to_le_bytes()[..], &json].concat())
}

fn hear(socket: &TcpStream) -> io::Result<Member> {
    let size = u64::from_le_bytes(read(socket)?).min(MAX_INTRODUCTION);
    Ok(serde_json::from_reader(io::BufReader::new(socket.take(size)))?)
}

fn read<const N: usize>(mut socket: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    socket.read_exact(&mut bytes).map(|()| bytes)
}
