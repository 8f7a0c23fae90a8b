//! Answers with one object or a list: RabbitMQ's `columns`, sorting, name filter and paging.
//!
//! Only the rows of the page are turned into JSON, and one at a time.

use std::borrow::Cow;
use std::cmp::Ordering;

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use fancy_regex::RegexBuilder;
use serde_json::{Value as Json, json};

use crate::call::{Answer, Call};
use crate::failure::{Failure, Result};

const DEFAULT_PAGE_SIZE: usize = 100;
const MAX_PAGE_SIZE: usize = 500;

pub(crate) trait Row {
    /// What the filter looks at. A list is sorted by vhost and then by this, unless the call says otherwise.
    fn name(&self) -> Cow<'_, str>;

    /// Other names by which the filter finds it.
    fn aliases(&self) -> [&str; 2] {
        [""; 2]
    }

    fn vhost(&self) -> &str;

    fn json(&self, call: &Call) -> Json;

    /// The value of a field by which long lists are often sorted, without the cost of all the others.
    fn quick_field(&self, _field: &str) -> Option<Json> {
        None
    }
}

/// For lists that are never long.
impl Row for Json {
    fn name(&self) -> Cow<'_, str> {
        self["name"].as_str().or(self["user"].as_str()).unwrap_or_default().into()
    }

    fn vhost(&self) -> &str {
        self["vhost"].as_str().unwrap_or_default()
    }

    fn json(&self, _: &Call) -> Json {
        self.clone()
    }
}

struct Keyed<'r, R> {
    key: Key,
    first: Cow<'r, str>,
    second: Cow<'r, str>,
    /// Rows that are otherwise equal keep their order.
    index: usize,
    row: &'r R,
}

#[derive(PartialEq, PartialOrd)]
enum Key {
    Absent,
    Number(f64),
    Text(Box<str>),
}

impl From<Json> for Key {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::Absent,
            Json::Number(number) => Self::Number(number.as_f64().unwrap_or_default()),
            Json::String(text) => Self::Text(text.into()),
            other => Self::Text(other.to_string().into()),
        }
    }
}

impl Call {
    pub(crate) fn show(&self, object: Json) -> Answer {
        Ok(axum::Json(self.columns(object)).into_response())
    }

    pub(crate) fn show_found(&self, object: Option<Json>) -> Answer {
        self.show(object.ok_or_else(Failure::not_found)?)
    }

    pub(crate) fn list<R: Row>(&self, rows: impl IntoIterator<Item = R>) -> Answer {
        let mut rows: Vec<R> = rows.into_iter().collect();
        let (total_count, paging) = (rows.len(), self.paging()?);
        let mut body = Vec::new();
        let mut range = 0..total_count;
        if let Some((page, page_size)) = paging {
            self.filter(&mut rows)?;
            let (filtered_count, page_count) = (rows.len(), rows.len().div_ceil(page_size));
            if page > page_count.max(1) {
                let reason =
                    format!("Page out of range, page: {page} page size: {page_size}, len: {filtered_count}");
                return Err(Failure::new(StatusCode::BAD_REQUEST, "page_out_of_range", reason));
            }
            range = (page - 1) * page_size..filtered_count.min(page * page_size);
            let counts = json!({
                "total_count": total_count, "filtered_count": filtered_count, "item_count": range.len(),
                "page": page, "page_size": page_size, "page_count": page_count,
            });
            body.extend(counts.to_string().replace('}', ",\"items\":").bytes());
        }
        body.push(b'[');
        for (index, row) in self.sorted(&rows, range)?.into_iter().enumerate() {
            body.extend((index > 0).then_some(b','));
            serde_json::to_writer(&mut body, &self.columns(row.json(self)))
                .map_err(|error| Failure::unavailable(error.to_string()))?;
        }
        body.extend(if paging.is_some() { &b"]}"[..] } else { b"]" });
        Ok(([(CONTENT_TYPE, "application/json")], body).into_response())
    }

    /// The page's number, from 1, and its size.
    fn paging(&self) -> Result<Option<(usize, usize)>> {
        let Some(page) = self.parameter("page") else { return Ok(None) };
        match (page.parse(), self.parameter("page_size").map_or(Ok(DEFAULT_PAGE_SIZE), str::parse)) {
            (Ok(page @ 1..), Ok(size @ 1..=MAX_PAGE_SIZE)) => Ok(Some((page, size))),
            _ => Err(Failure::new(
                StatusCode::BAD_REQUEST,
                "invalid_pagination_parameters",
                format!("page must be a number from 1, and page_size one from 1 to {MAX_PAGE_SIZE}"),
            )),
        }
    }

    fn filter<R: Row>(&self, rows: &mut Vec<R>) -> Result<()> {
        let Some(name) = self.parameter("name").filter(|name| !name.is_empty()) else { return Ok(()) };
        let pattern = if self.flag("use_regex")? { name.into() } else { fancy_regex::escape(name) };
        let regex = RegexBuilder::new(&pattern).case_insensitive(true).backtrack_limit(10_000).build();
        let regex = regex.map_err(|error| Failure::bad(format!("name is no regular expression: {error}")))?;
        let matches = |name: &str| regex.is_match(name).unwrap_or(false);
        rows.retain(|row| {
            matches(&row.name()) || row.aliases().into_iter().any(|alias| !alias.is_empty() && matches(alias))
        });
        Ok(())
    }

    /// The rows that would lie in `range` if all were sorted.
    fn sorted<'r, R: Row>(&self, rows: &'r [R], range: std::ops::Range<usize>) -> Result<Vec<&'r R>> {
        let (sort, reverse) =
            (self.parameter("sort").filter(|sort| !sort.is_empty()), self.flag("sort_reverse")?);
        let keyed = rows.iter().enumerate().map(|(index, row)| {
            let (vhost, name) = (row.vhost().into(), row.name());
            let (first, second) = if sort == Some("name") { (name, vhost) } else { (vhost, name) };
            let key = sort.filter(|field| !matches!(*field, "name" | "vhost")).map_or(Key::Absent, |field| {
                row.quick_field(field).unwrap_or_else(|| take_field(&mut row.json(self), field)).into()
            });
            Keyed { key, first, second, index, row }
        });
        let order = |a: &Keyed<'_, R>, b: &Keyed<'_, R>| {
            let order =
                (&a.key, &a.first, &a.second, a.index).partial_cmp(&(&b.key, &b.first, &b.second, b.index));
            order.map_or(Ordering::Equal, |order| if reverse { order.reverse() } else { order })
        };
        let mut keyed: Vec<_> = keyed.collect();
        if range.end < keyed.len() {
            keyed.select_nth_unstable_by(range.end, order);
            keyed.truncate(range.end);
        }
        if range.start > 0 {
            keyed.select_nth_unstable_by(range.start, order);
        }
        keyed[range.clone()].sort_unstable_by(order);
        Ok(keyed[range].iter().map(|keyed| keyed.row).collect())
    }

    fn columns(&self, mut object: Json) -> Json {
        let Some(columns) = self.parameter("columns").filter(|columns| !columns.is_empty()) else {
            return object;
        };
        keep(&mut object, &columns.split(',').collect::<Vec<_>>());
        object
    }
}

/// A dot leads into an inner object.
fn take_field(object: &mut Json, path: &str) -> Json {
    path.split('.').try_fold(object, |object, name| object.get_mut(name)).map(Json::take).unwrap_or_default()
}

fn keep(json: &mut Json, paths: &[&str]) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|item| keep(item, paths)),
        Json::Object(object) => object.retain(|name, inner| {
            if paths.contains(&name.as_str()) {
                return true;
            }
            let below: Vec<_> =
                paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('.')).collect();
            keep(inner, &below);
            !below.is_empty()
        }),
        _ => {}
    }
}
