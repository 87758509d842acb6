//! A table of typed columns, which every format writes.

use anyhow::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Whole,
    Number,
    Truth,
    Time,
    Texts,
    Numbers,
    Point,
    Line,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
}

pub const fn column(name: &'static str, kind: Kind) -> Column {
    Column { name, kind }
}

/// A value of the [`Kind`] of the same name, or none. Positions are `[lon, lat]`.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Text(&'a str),
    Whole(i64),
    Number(f64),
    Truth(bool),
    /// Unix milliseconds.
    Time(i64),
    Texts(&'a [String]),
    Numbers(&'a [f64]),
    Point([f64; 2]),
    Line(&'a [[f64; 2]]),
}

impl<'a> Cell<'a> {
    pub fn maybe<T>(value: Option<T>, kind: fn(T) -> Self) -> Self {
        value.map_or(Self::Null, kind)
    }

    /// Null where it is empty.
    pub fn list<T>(items: &'a [T], kind: fn(&'a [T]) -> Self) -> Self {
        if items.is_empty() { Self::Null } else { kind(items) }
    }

    /// Null for the stand-in time of a track that had none.
    pub fn time(milliseconds: i64) -> Self {
        if milliseconds < 0 { Self::Null } else { Self::Time(milliseconds) }
    }
}

pub trait TableWriter {
    /// Takes one cell for each column.
    fn row(&mut self, cells: &[Cell]) -> Result<()>;
    fn finish(&mut self) -> Result<()>;
}
