//! Typed values and ordered tables of them, kept encoded and read in place.
//!
//! A value is a tag byte and a little-endian payload; strings, arrays and tables have a `u32` length in
//! front. A table entry is a `u32` length, a name and a value. This encoding is part of the data format.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    I8(i8),
    U8(u8),
    I16(i16),
    U16(u16),
    I32(i32),
    U32(u32),
    I64(i64),
    F32(f32),
    F64(f64),
    /// `digits / 10^scale`.
    Decimal {
        scale: u8,
        digits: i32,
    },
    /// Seconds since the Unix epoch.
    Timestamp(u64),
    /// A string, usually UTF-8.
    Text(&'a [u8]),
    /// A string from a protocol that has no other type. It also equals the number or boolean it spells.
    Untyped(&'a [u8]),
    Bytes(&'a [u8]),
    Array(Array<'a>),
    Table(Table<'a>),
}

impl<'a> Value<'a> {
    pub fn text(text: &'a str) -> Self {
        Self::Text(text.as_bytes())
    }

    pub fn as_bytes(self) -> Option<&'a [u8]> {
        match self {
            Self::Text(bytes) | Self::Untyped(bytes) | Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn as_str(self) -> Option<&'a str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn as_integer(self) -> Option<i64> {
        match self {
            Self::I8(n) => Some(n.into()),
            Self::U8(n) => Some(n.into()),
            Self::I16(n) => Some(n.into()),
            Self::U16(n) => Some(n.into()),
            Self::I32(n) => Some(n.into()),
            Self::U32(n) => Some(n.into()),
            Self::I64(n) => Some(n),
            Self::Untyped(_) => self.as_str()?.parse().ok(),
            _ => None,
        }
    }

    pub fn as_bool(self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(flag),
            Self::Untyped(text) if text.eq_ignore_ascii_case(b"true") => Some(true),
            Self::Untyped(text) if text.eq_ignore_ascii_case(b"false") => Some(false),
            _ => None,
        }
    }

    /// Numbers that are not of an integer type, and text that spells any number.
    pub(crate) fn as_float(self) -> Option<f64> {
        match self {
            Self::F64(n) => Some(n),
            Self::F32(_) | Self::Decimal { .. } | Self::Untyped(_) => self.to_text().parse().ok(),
            _ => None,
        }
    }

    /// Equality as bindings and declarations mean it: the width of a number does not count.
    pub fn is_equivalent(self, other: Value<'_>) -> bool {
        fn both<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<bool> {
            Some(a? == b?)
        }
        both(self.as_bytes(), other.as_bytes())
            .or_else(|| both(self.as_integer(), other.as_integer()))
            .or_else(|| both(self.as_bool(), other.as_bool()))
            .or_else(|| both(self.as_float(), other.as_float()))
            .unwrap_or_else(|| self == other)
    }

    #[inline(always)]
    pub(super) fn write(self, out: &mut Vec<u8>) {
        #[inline(always)]
        fn fixed(out: &mut Vec<u8>, tag: u8, payload: &[u8]) {
            out.push(tag);
            out.extend_from_slice(payload);
        }
        #[inline(always)]
        fn sized(out: &mut Vec<u8>, tag: u8, payload: &[u8]) {
            out.push(tag);
            write_sized(out, payload);
        }
        match self {
            Self::Null => out.push(0),
            Self::Bool(flag) => fixed(out, 1, &[flag.into()]),
            Self::I8(n) => fixed(out, 2, &n.to_le_bytes()),
            Self::U8(n) => fixed(out, 3, &[n]),
            Self::I16(n) => fixed(out, 4, &n.to_le_bytes()),
            Self::U16(n) => fixed(out, 5, &n.to_le_bytes()),
            Self::I32(n) => fixed(out, 6, &n.to_le_bytes()),
            Self::U32(n) => fixed(out, 7, &n.to_le_bytes()),
            Self::I64(n) => fixed(out, 8, &n.to_le_bytes()),
            Self::F32(n) => fixed(out, 9, &n.to_le_bytes()),
            Self::F64(n) => fixed(out, 10, &n.to_le_bytes()),
            Self::Decimal { scale, digits } => {
                fixed(out, 11, &[scale]);
                out.extend_from_slice(&digits.to_le_bytes());
            }
            Self::Timestamp(seconds) => fixed(out, 12, &seconds.to_le_bytes()),
            Self::Text(bytes) => sized(out, 13, bytes),
            Self::Untyped(bytes) => sized(out, 14, bytes),
            Self::Bytes(bytes) => sized(out, 15, bytes),
            Self::Array(array) => sized(out, 16, array.0),
            Self::Table(table) => sized(out, 17, table.0),
        }
    }

    #[inline(always)]
    pub(super) fn read(input: &mut &'a [u8]) -> Option<Self> {
        Some(match take::<1>(input)?[0] {
            0 => Self::Null,
            1 => Self::Bool(take(input)? != [0]),
            2 => Self::I8(i8::from_le_bytes(take(input)?)),
            3 => Self::U8(u8::from_le_bytes(take(input)?)),
            4 => Self::I16(i16::from_le_bytes(take(input)?)),
            5 => Self::U16(u16::from_le_bytes(take(input)?)),
            6 => Self::I32(i32::from_le_bytes(take(input)?)),
            7 => Self::U32(u32::from_le_bytes(take(input)?)),
            8 => Self::I64(i64::from_le_bytes(take(input)?)),
            9 => Self::F32(f32::from_le_bytes(take(input)?)),
            10 => Self::F64(f64::from_le_bytes(take(input)?)),
            11 => Self::Decimal { scale: take::<1>(input)?[0], digits: i32::from_le_bytes(take(input)?) },
            12 => Self::Timestamp(u64::from_le_bytes(take(input)?)),
            13 => Self::Text(take_sized(input)?),
            14 => Self::Untyped(take_sized(input)?),
            15 => Self::Bytes(take_sized(input)?),
            16 => Self::Array(Array(take_sized(input)?)),
            17 => Self::Table(Table(take_sized(input)?)),
            _ => return None,
        })
    }
}

#[inline]
pub(crate) fn take<const N: usize>(input: &mut &[u8]) -> Option<[u8; N]> {
    let (bytes, rest) = input.split_first_chunk()?;
    *input = rest;
    Some(*bytes)
}

#[inline]
pub(super) fn take_sized<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let len = u32::from_le_bytes(take(input)?);
    input.split_off(..len as usize)
}

#[inline(always)]
pub(super) fn write_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

/// Named values in order. A name may repeat.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Table<'a>(&'a [u8]);

impl<'a> Table<'a> {
    pub const EMPTY: Self = Self(&[]);

    /// Reads what [`Table::as_encoded`] gave. Bytes that are no table read as a shorter one.
    pub fn from_encoded(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn as_encoded(self) -> &'a [u8] {
        self.0
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(mut self) -> impl Iterator<Item = (&'a [u8], Value<'a>)> + Clone {
        std::iter::from_fn(move || Some((take_sized(&mut self.0)?, Value::read(&mut self.0)?)))
    }

    /// The first value of that name.
    pub fn get(self, name: impl AsRef<[u8]>) -> Option<Value<'a>> {
        self.iter().find_map(|(key, value)| (key == name.as_ref()).then_some(value))
    }

    pub fn to_buf(self) -> TableBuf {
        TableBuf(self.0.to_vec())
    }
}

impl fmt::Debug for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map()
            .entries(self.iter().map(|(name, value)| (String::from_utf8_lossy(name), value)))
            .finish()
    }
}

/// An owned [`Table`].
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct TableBuf(Vec<u8>);

impl TableBuf {
    pub fn push(&mut self, name: impl AsRef<[u8]>, value: Value<'_>) {
        write_sized(&mut self.0, name.as_ref());
        value.write(&mut self.0);
    }

    pub fn as_table(&self) -> Table<'_> {
        Table(&self.0)
    }
}

impl<'a, N: AsRef<[u8]>> FromIterator<(N, Value<'a>)> for TableBuf {
    fn from_iter<I: IntoIterator<Item = (N, Value<'a>)>>(entries: I) -> Self {
        let mut table = Self::default();
        entries.into_iter().for_each(|(name, value)| table.push(name, value));
        table
    }
}

impl fmt::Debug for TableBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_table().fmt(f)
    }
}

/// Values in order.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Array<'a>(&'a [u8]);

impl<'a> Array<'a> {
    pub fn iter(mut self) -> impl Iterator<Item = Value<'a>> + Clone {
        std::iter::from_fn(move || Value::read(&mut self.0))
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// An owned [`Array`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArrayBuf(Vec<u8>);

impl ArrayBuf {
    pub fn push(&mut self, value: Value<'_>) {
        value.write(&mut self.0);
    }

    pub fn as_array(&self) -> Array<'_> {
        Array(&self.0)
    }
}

impl<'a> FromIterator<Value<'a>> for ArrayBuf {
    fn from_iter<I: IntoIterator<Item = Value<'a>>>(values: I) -> Self {
        let mut array = Self::default();
        values.into_iter().for_each(|value| array.push(value));
        array
    }
}
