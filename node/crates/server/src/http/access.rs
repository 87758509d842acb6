//! Who may do what. A handler that takes a [`Can`] runs only for a caller with that role or one that includes it.

use std::future::{Ready, ready};
use std::net::IpAddr;

use actix_web::dev::Payload;
use actix_web::http::Uri;
use actix_web::http::header::{AUTHORIZATION, AsHeaderName, HOST, ORIGIN};
use actix_web::{FromRequest, HttpRequest};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::reply::Shared;
use super::unknown::Ignored;
use crate::problem::{Outcome, Problem};
use crate::settings::{Settings, Tokens};

pub const PREDICT: usize = 0;
pub const READ: usize = 1;
pub const WRITE: usize = 2;
pub const ADMIN: usize = 3;
/// May send fixes and nothing else. `write` and `admin` include it.
pub const FEED: usize = 4;
const ROLES: [&str; 5] = ["predict", "read", "write", "admin", "feed"];

/// Which roles a caller's token is listed under.
type Roles = [bool; ROLES.len()];

#[derive(Clone, Copy)]
pub struct Can<const ROLE: usize>(Roles);

impl<const ROLE: usize> Can<ROLE> {
    pub fn need(self, role: usize) -> Outcome<()> {
        let including = if role == FEED { WRITE..=FEED } else { role..=ADMIN };
        if self.0[including].contains(&true) {
            return Ok(());
        }
        let own = ROLES[self.0.iter().rposition(|&has| has).unwrap_or_default()];
        Err(Problem::new(403, "forbidden", format!("this needs a token with the role {}, not {own}", ROLES[role])))
    }

    fn check(request: &HttpRequest) -> Outcome<Self> {
        let node = request.app_data::<Shared>().expect("the server is given its node");
        let tokens = node.credentials.tokens();
        let caller = if tokens.is_empty() {
            check_local(request, &node.settings)?;
            Self([true; ROLES.len()])
        } else {
            Self(roles_of_token(request, &tokens)?)
        };
        caller.need(ROLE)?;
        if ROLE == ADMIN {
            Ignored::parameters(request).refuse()?;
        }
        Ok(caller)
    }
}

impl<const ROLE: usize> FromRequest for Can<ROLE> {
    type Error = Problem;
    type Future = Ready<Outcome<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(Self::check(request))
    }
}

pub fn header(request: &HttpRequest, name: impl AsHeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

/// For a header that holds a person's name.
pub fn header_text(request: &HttpRequest, name: impl AsHeaderName) -> Option<String> {
    request.headers().get(name).map(|value| text(value.as_bytes()))
}

/// Apps send names as UTF-8, or as Latin-1, which is HTTP's own encoding.
fn text(bytes: &[u8]) -> String {
    std::str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), Into::into)
}

/// With no tokens, any program on the machine may call, but no web page from elsewhere may.
fn check_local(request: &HttpRequest, settings: &Settings) -> Outcome<()> {
    // HTTP/2 has no Host header.
    let in_target = || request.uri().authority().map(|authority| authority.as_str());
    let host = header(request, HOST).or_else(in_target).unwrap_or("localhost");
    let scheme = if settings.tls_identity().is_some() { "https://" } else { "http://" };
    let is_loopback = |name: &str| {
        name == "localhost" || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    };
    if !host.starts_with("127.0.0.1:") && !host.parse::<Uri>().is_ok_and(|uri| uri.host().is_some_and(is_loopback)) {
        return Err(Problem::new(
            403,
            "foreign_host",
            "a node with no tokens answers only as localhost; set tokens to use another name",
        ));
    }
    let foreign = match header(request, ORIGIN) {
        Some(origin) => {
            origin.strip_prefix(scheme) != Some(host) && !settings.cors_origins.iter().any(|allowed| allowed == origin)
        }
        None => matches!(header(request, "sec-fetch-site"), Some("cross-site" | "same-site")),
    };
    (!foreign)
        .then_some(())
        .ok_or_else(|| Problem::new(403, "foreign_origin", "pages on other origins are let in only by cors_origins"))
}

/// The user and the password of Basic authentication.
pub fn basic(request: &HttpRequest) -> Option<(String, String)> {
    let pair = text(&BASE64_STANDARD.decode(credentials(request, "Basic")?).ok()?);
    pair.split_once(':').map(|(user, password)| (user.into(), password.into()))
}

fn credentials<'a>(request: &'a HttpRequest, scheme: &str) -> Option<&'a str> {
    let (given, credentials) = header(request, AUTHORIZATION)?.split_once(' ')?;
    given.eq_ignore_ascii_case(scheme).then_some(credentials.trim())
}

fn roles_of_token(request: &HttpRequest, tokens: &Tokens) -> Outcome<Roles> {
    #[derive(Deserialize)]
    struct InQuery {
        token: String,
    }
    // The query of an OSRM request may begin with the rest of a polyline.
    let query = request.query_string().split_once(")?").filter(|_| request.path().contains("/polyline"));
    let query = query.map_or(request.query_string(), |(_, options)| options);
    let in_query = || serde_urlencoded::from_str(query).ok().map(|InQuery { token }| token);
    // Some OSRM clients let only the profile be set.
    let as_profile = || request.match_info().get("profile").map(Into::into);
    let token = credentials(request, "Bearer")
        .map(String::from)
        .or_else(in_query)
        .or_else(|| Some(basic(request)?.1))
        .or_else(as_profile);
    let token = token.ok_or_else(|| {
        Problem::new(401, "unauthorized", "a token is needed: pass --token, or Authorization: Bearer")
    })?;
    let known = |tokens: &[String]| {
        tokens.iter().fold(false, |found, known| found | bool::from(known.as_bytes().ct_eq(token.as_bytes())))
    };
    let roles = tokens.by_role().map(known);
    if roles.contains(&true) {
        Ok(roles)
    } else {
        Err(Problem::new(401, "unauthorized", "the token is not one of this node's"))
    }
}
