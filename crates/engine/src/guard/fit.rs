//! Fits the guard's tables into one object, and writes them as CEL variables.
//!
//! Names and labels have no limit and the object has one, so rows may have to be left out. Each table
//! then gets a stand-in that errs toward refusing: see `rbac` and `paths`.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use serde_json::{Value, json};

use super::cel::{literal, quoted};

/// For all rows together. etcd takes 1.5 MiB, and the stand-ins and the logic need the rest.
const TOTAL_BYTES: usize = 1200 << 10;
/// An expression may have 100,000 characters.
const ROW_BYTES: usize = 90_000;
/// The punctuation around a row, or around a key and its number.
const OVERHEAD_BYTES: usize = 7;
/// An API server's time to compile a list of rows grows with the square of its length, so a longer
/// list is the sum of several variables. Plain maps compile fast.
const LIST_CHUNK_BYTES: usize = 2000;
const MAP_CHUNK_BYTES: usize = 40_000;
const PREFIX_LENGTHS: [usize; 8] = [200, 100, 50, 25, 12, 6, 3, 1];

/// `T` says what is affected if the row is left out.
pub(super) struct Row<T> {
    /// What it is looked up by. A row of a list has none.
    pub key: Option<String>,
    /// A CEL literal. Equal values are stored once.
    value: String,
    pub about: T,
}

impl<T> Row<T> {
    pub(super) fn listed(value: &Value, about: T) -> Self {
        Self { key: None, value: literal(value), about }
    }

    pub(super) fn keyed(key: &str, value: &Value, about: T) -> Self {
        Self { key: Some(key.into()), value: literal(value), about }
    }

    fn key_bytes(&self) -> usize {
        self.key.as_ref().map_or(0, |key| quoted(key).len() + OVERHEAD_BYTES)
    }

    pub(super) fn bytes(&self) -> usize {
        self.key_bytes() + self.value.len() + OVERHEAD_BYTES
    }
}

/// Rows, the most deserving first.
pub(super) struct Table<T> {
    rows: Vec<Row<T>>,
    /// CEL's budget for a request limits how many values can be gone through.
    most_values: usize,
}

/// What there was room for.
pub(super) struct Fitted<'a, T> {
    /// Each with the position of its value.
    keys: BTreeMap<&'a str, usize>,
    values: Vec<&'a str>,
    pub left_out: Vec<&'a Row<T>>,
    bytes: usize,
}

impl<T> Table<T> {
    pub(super) fn in_order(rows: Vec<Row<T>>) -> Self {
        Self { rows, most_values: usize::MAX }
    }

    /// So that whatever is outsize is what gets left out.
    pub(super) fn smallest_first(rows: impl IntoIterator<Item = Row<T>>) -> Self {
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_cached_key(Row::bytes);
        Self::in_order(rows)
    }

    pub(super) fn at_most(self, most_values: usize) -> Self {
        Self { most_values, ..self }
    }

    pub(super) fn wanted_bytes(&self) -> usize {
        self.fit_alone().bytes
    }

    /// With no other table to share the room with.
    pub(super) fn fit_alone(&self) -> Fitted<'_, T> {
        self.fit(TOTAL_BYTES)
    }

    pub(super) fn fit(&self, budget: usize) -> Fitted<'_, T> {
        let mut fitted =
            Fitted { keys: BTreeMap::new(), values: Vec::new(), left_out: Vec::new(), bytes: 0 };
        let mut positions = BTreeMap::new();
        for row in &self.rows {
            let is_known = positions.contains_key(&*row.value);
            let bytes = if is_known { row.key_bytes() } else { row.bytes() };
            let has_room = is_known || fitted.values.len() < self.most_values;
            if !has_room || bytes > ROW_BYTES || fitted.bytes + bytes > budget {
                fitted.left_out.push(row);
                continue;
            }
            fitted.bytes += bytes;
            let position = *positions.entry(&*row.value).or_insert_with(|| {
                fitted.values.push(&row.value);
                fitted.values.len() - 1
            });
            fitted.keys.extend(row.key.as_deref().map(|key| (key, position)));
        }
        fitted
    }
}

/// Each table gets what it wants, or else an equal part of what the more modest ones leave.
pub(super) fn shares<const N: usize>(wanted: [usize; N]) -> [usize; N] {
    let mut order: Vec<_> = (0..N).collect();
    order.sort_by_key(|table| wanted[*table]);
    let (mut shares, mut left) = ([0; N], TOTAL_BYTES);
    for (served, table) in order.into_iter().enumerate() {
        shares[table] = wanted[table].min(left / (N - served));
        left -= shares[table];
    }
    shares
}

/// A policy's variables, in order.
#[derive(Default)]
pub(super) struct Variables(pub Vec<Value>);

impl Variables {
    pub(super) fn push(&mut self, name: &str, expression: impl Into<String>) {
        self.0.push(json!({"name": name, "expression": expression.into()}));
    }

    /// `NAME` is a list of the literals.
    pub(super) fn list(&mut self, name: &str, literals: impl IntoIterator<Item = impl AsRef<str>>) {
        let items = literals.into_iter().map(|item| format!("dyn({})", item.as_ref()));
        self.chunks(name, items, LIST_CHUNK_BYTES, ("[", "]"));
    }

    /// `NAME` is a list of the rows, with `stand_in` at its end if some were left out.
    pub(super) fn rows<T>(&mut self, name: &str, fitted: &Fitted<'_, T>, stand_in: Option<Value>) {
        let stand_in = stand_in.filter(|_| !fitted.left_out.is_empty()).map(|row| literal(&row));
        self.list(name, fitted.values.iter().copied().chain(stand_in.as_deref()));
    }

    /// `NAME` is a list of maps, of which one may hold a given key.
    fn keys<'k>(&mut self, name: &str, keys: impl IntoIterator<Item = (&'k str, usize)>) {
        let entries = keys.into_iter().map(|(key, number)| format!("{}:{number}", quoted(key)));
        self.chunks(name, entries, MAP_CHUNK_BYTES, ("[{", "}]"));
    }

    /// `NAMEKeys` holds for each key a position in the list `NAMEValues`.
    pub(super) fn lookup<T>(&mut self, name: &str, fitted: &Fitted<'_, T>) {
        self.keys(&format!("{name}Keys"), fitted.keys.iter().map(|(key, at)| (*key, *at)));
        self.list(&format!("{name}Values"), &fitted.values);
    }

    /// `NAMEPrefixes` holds the first `NAMEPrefixLength` characters of each key, as many as there is
    /// room for. CEL has no hash function to tell the keys apart by.
    pub(super) fn prefixes<'k>(
        &mut self,
        name: &str,
        keys: impl IntoIterator<Item = &'k str>,
        room: usize,
    ) {
        let keys = Vec::from_iter(keys);
        let cut_to = |length| -> BTreeSet<_> {
            let end = |key: &str| key.char_indices().nth(length).map_or(key.len(), |(end, _)| end);
            keys.iter().map(|key| &key[..end(key)]).collect()
        };
        let length = PREFIX_LENGTHS.into_iter().find(|length| key_bytes(cut_to(*length)) <= room);
        let length = length.unwrap_or(0);
        self.keys(&format!("{name}Prefixes"), cut_to(length).into_iter().map(|prefix| (prefix, 0)));
        self.push(&format!("{name}PrefixLength"), length.to_string());
    }

    fn chunks(
        &mut self,
        name: &str,
        items: impl Iterator<Item = String>,
        chunk_bytes: usize,
        (open, close): (&str, &str),
    ) {
        let mut chunks = vec![String::new()];
        for item in items {
            match chunks.last_mut() {
                Some(chunk) if chunk.is_empty() => *chunk = item,
                Some(chunk) if chunk.len() + item.len() < chunk_bytes => {
                    *chunk += &format!(",{item}")
                }
                _ => chunks.push(item),
            }
        }
        let whole = sum(name, 0..chunks.len());
        for (index, chunk) in chunks.into_iter().enumerate() {
            self.push(&format!("{name}{index}"), format!("dyn({open}{chunk}{close})"));
        }
        self.push(name, whole);
    }
}

/// The room that keys take in [`Variables::keys`].
fn key_bytes(keys: BTreeSet<&str>) -> usize {
    keys.into_iter().map(|key| quoted(key).len() + ":0,".len()).sum()
}

/// Balanced, since CEL limits how deep an expression may nest.
fn sum(name: &str, parts: Range<usize>) -> String {
    let middle = parts.start.midpoint(parts.end);
    match parts.len() {
        ..=1 => format!("variables.{name}{middle}"),
        _ => format!("({} + {})", sum(name, parts.start..middle), sum(name, middle..parts.end)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn expression(variable: &Value) -> &str {
        variable["expression"].as_str().unwrap()
    }

    #[test]
    fn a_long_table_becomes_short_expressions_that_hold_each_row_once_and_in_order() {
        for count in [0, 1, 200, 20_000] {
            let rows: Vec<_> = (0..count).map(|row| format!("row-{row}")).collect();
            let mut variables = Variables::default();
            variables.list("t", rows.iter().map(|row| quoted(row)));
            let (whole, parts) = variables.0.split_last().unwrap();
            assert!(parts.iter().all(|part| expression(part).len() < LIST_CHUNK_BYTES + 10));

            let terms = expression(whole).replace(['(', ')'], "");
            let names =
                parts.iter().map(|it| format!("variables.{}", it["name"].as_str().unwrap()));
            assert!(terms.split(" + ").eq(names));
            let joined: String = parts.iter().map(expression).collect();
            assert!(joined.split('\'').skip(1).step_by(2).eq(&rows));
        }
    }

    #[test]
    fn an_outsize_row_costs_no_other_its_place() {
        let long = "x".repeat(ROW_BYTES);
        let table =
            Table::smallest_first(["a", &long, "b"].map(|key| Row::keyed(key, &json!([1]), ())));
        let fitted = table.fit(TOTAL_BYTES);
        assert_eq!(fitted.keys, BTreeMap::from([("a", 0), ("b", 0)]));
        assert_eq!((fitted.values, fitted.left_out.len()), (vec!["[1]"], 1));
    }

    #[test]
    fn a_greedy_table_takes_nothing_from_a_modest_one() {
        assert_eq!(shares([10, 20, 30]), [10, 20, 30]);
        let half = (TOTAL_BYTES - 10) / 2;
        assert_eq!(shares([TOTAL_BYTES, 10, TOTAL_BYTES]), [half, 10, half]);
    }

    #[test]
    fn prefixes_are_as_long_as_there_is_room_for() {
        let length = |keys: Vec<String>| {
            let mut variables = Variables::default();
            variables.prefixes("t", keys.iter().map(String::as_str), 30_000);
            expression(variables.0.last().unwrap()).to_owned()
        };
        assert_eq!(length(vec!["é".repeat(100_000)]), "200");
        assert_eq!(length((0..20_000).map(|it| format!("tenant-role-{it}")).collect()), "12");
        assert_eq!(length(('\u{4e00}'..'\u{9fff}').map(String::from).collect()), "0");
    }
}
