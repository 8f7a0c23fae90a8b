//! Field tables, with the type tags of RabbitMQ's errata. Order, repeated names and widths are kept.

use amq_protocol::frame::WriteContext;
use amq_protocol::types::FieldTable;
use amq_protocol::types::generation::gen_field_table;
use crossmq_core::{Array, ArrayBuf, Table, TableBuf, Value};
use nom::Parser;
use nom::number::complete::{be_f32, be_f64, be_i8, be_i16, be_i32, be_i64, be_u8, be_u16, be_u32, be_u64};

use super::{Parsed, long_string, short_string, write_short_string, write_sized};
use crate::exception::{Exception, Hard, Result};

/// How many tables and arrays enclose a value within the outermost table, and how many may.
#[derive(Clone, Copy)]
struct Depth {
    level: usize,
    limit: usize,
}

impl Depth {
    fn deeper(self) -> Result<Self> {
        let Self { level, limit } = self;
        if level == limit {
            return Err(Exception::precondition(format_args!(
                "tables and arrays are nested more than {limit} deep"
            )));
        }
        Ok(Self { level: level + 1, limit })
    }
}

/// Gives each entry to `each`. `entries` is a table without the length in front.
#[inline]
pub(crate) fn read(entries: &[u8], max_depth: usize, each: impl FnMut(&[u8], Value<'_>)) -> Result {
    read_entries(entries, Depth { level: 0, limit: max_depth }, each)
}

/// The arguments of a control method in the core's form.
pub(crate) fn from_arguments(arguments: &FieldTable, max_depth: usize) -> Result<TableBuf> {
    let encoded = gen_field_table(arguments)(WriteContext::from(Vec::new()))
        .map_err(|_| Exception::precondition("the name of an argument holds a NUL character"))?;
    let mut table = TableBuf::default();
    read(&encoded.write[4..], max_depth, |name, value| table.push(name, value))?;
    Ok(table)
}

#[inline]
fn read_entries(mut input: &[u8], depth: Depth, mut each: impl FnMut(&[u8], Value<'_>)) -> Result {
    while !input.is_empty() {
        let name;
        (input, name) = short_string(input).map_err(|_| malformed())?;
        input = read_value(
            input,
            depth,
            #[inline(always)]
            |value| each(name, value),
        )?;
    }
    Ok(())
}

/// Returns the input that follows the value.
#[inline(always)]
fn read_value(input: &[u8], depth: Depth, take: impl FnOnce(Value<'_>)) -> Result<&[u8]> {
    let (&tag, input) = input.split_first().ok_or_else(malformed)?;
    let (table, array);
    let (rest, value) = match tag {
        b'F' | b'A' => {
            let (rest, inner) = long_string(input).map_err(|_| malformed())?;
            if tag == b'F' {
                table = nested_table(inner, depth.deeper()?)?;
                (rest, Value::Table(table.as_table()))
            } else {
                array = nested_array(inner, depth.deeper()?)?;
                (rest, Value::Array(array.as_array()))
            }
        }
        _ => scalar(tag, input).map_err(|_| malformed())?,
    };
    take(value);
    Ok(rest)
}

fn nested_table(entries: &[u8], depth: Depth) -> Result<TableBuf> {
    let mut table = TableBuf::default();
    read_entries(entries, depth, |name, value| table.push(name, value))?;
    Ok(table)
}

fn nested_array(mut values: &[u8], depth: Depth) -> Result<ArrayBuf> {
    let mut array = ArrayBuf::default();
    while !values.is_empty() {
        values = read_value(values, depth, |value| array.push(value))?;
    }
    Ok(array)
}

#[inline(always)]
fn scalar(tag: u8, input: &[u8]) -> Parsed<'_, Value<'_>> {
    match tag {
        b'S' => long_string.map(Value::Text).parse(input),
        b'x' => long_string.map(Value::Bytes).parse(input),
        b't' => be_u8.map(|flag| Value::Bool(flag != 0)).parse(input),
        b'b' => be_i8.map(Value::I8).parse(input),
        b'B' => be_u8.map(Value::U8).parse(input),
        b's' | b'U' => be_i16.map(Value::I16).parse(input),
        b'u' => be_u16.map(Value::U16).parse(input),
        b'I' => be_i32.map(Value::I32).parse(input),
        b'i' => be_u32.map(Value::U32).parse(input),
        b'l' | b'L' => be_i64.map(Value::I64).parse(input),
        b'f' => be_f32.map(Value::F32).parse(input),
        b'd' => be_f64.map(Value::F64).parse(input),
        b'D' => (be_u8, be_i32).map(|(scale, digits)| Value::Decimal { scale, digits }).parse(input),
        b'T' => be_u64.map(Value::Timestamp).parse(input),
        b'V' => Ok((input, Value::Null)),
        _ => Err(nom::Err::Error(())),
    }
}

#[cold]
fn malformed() -> Exception {
    Exception::hard(Hard::FRAMEERROR, "a field table is cut short or has a value of an unknown type")
}

#[inline(always)]
pub(crate) fn write_entry(out: &mut Vec<u8>, name: &[u8], value: Value<'_>) {
    write_short_string(out, name);
    write_value(out, value);
}

#[inline(always)]
fn write_value(out: &mut Vec<u8>, value: Value<'_>) {
    fn fixed<const N: usize>(out: &mut Vec<u8>, tag: u8, payload: [u8; N]) {
        out.push(tag);
        out.extend_from_slice(&payload);
    }
    #[inline(always)]
    fn sized(out: &mut Vec<u8>, tag: u8, payload: impl FnOnce(&mut Vec<u8>)) {
        out.push(tag);
        write_sized(out, payload);
    }
    match value {
        Value::Text(text) | Value::Untyped(text) => sized(out, b'S', |out| out.extend_from_slice(text)),
        Value::Bytes(bytes) => sized(out, b'x', |out| out.extend_from_slice(bytes)),
        Value::Bool(flag) => fixed(out, b't', [flag.into()]),
        Value::I8(n) => fixed(out, b'b', n.to_be_bytes()),
        Value::U8(n) => fixed(out, b'B', [n]),
        Value::I16(n) => fixed(out, b's', n.to_be_bytes()),
        Value::U16(n) => fixed(out, b'u', n.to_be_bytes()),
        Value::I32(n) => fixed(out, b'I', n.to_be_bytes()),
        Value::U32(n) => fixed(out, b'i', n.to_be_bytes()),
        Value::I64(n) => fixed(out, b'l', n.to_be_bytes()),
        Value::F32(n) => fixed(out, b'f', n.to_be_bytes()),
        Value::F64(n) => fixed(out, b'd', n.to_be_bytes()),
        Value::Decimal { scale, digits } => {
            fixed(out, b'D', [scale]);
            out.extend_from_slice(&digits.to_be_bytes());
        }
        Value::Timestamp(seconds) => fixed(out, b'T', seconds.to_be_bytes()),
        Value::Null => out.push(b'V'),
        Value::Array(array) => sized(out, b'A', |out| write_array(out, array)),
        Value::Table(table) => sized(out, b'F', |out| write_table(out, table)),
    }
}

#[inline(never)]
fn write_array(out: &mut Vec<u8>, array: Array<'_>) {
    array.iter().for_each(|item| write_value(out, item));
}

#[inline(never)]
fn write_table(out: &mut Vec<u8>, table: Table<'_>) {
    table.iter().for_each(|(name, item)| write_entry(out, name, item));
}
