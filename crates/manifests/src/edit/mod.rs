//! Changes lists and maps within an object, and no byte beside them.

mod entries;
mod imitate;
mod layout;
mod splice;

use std::{collections::BTreeMap, rc::Rc};

use serde_json::Value;

use self::{layout::Layout, splice::Splice};
use crate::{
    Origin, Problem, Source,
    documents::{self, Document},
    outline::{Node, Shape},
    yaml,
};

const BORROWED: &str = "this comes from an alias or a merge key, which other parts may share: \
                        write it out here first";
const SHARED: &str = "an edit here would change more than this object, as through an anchor \
                      that is used elsewhere: edit it by hand";
const UNUSUAL: &str = "this is laid out in a way that cannot be edited safely: edit it by hand";

/// A change to the list or the map at a path within an object, such as `rules[2].resources`, or at a JSON pointer.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Adds an item at the end of the list.
    Append {
        /// The path to the list, which must exist.
        list: String,
        /// The item to add.
        value: Value,
    },
    /// Puts a new item in the place of an existing one.
    Replace {
        /// The path to the list.
        list: String,
        /// The item's position, from 0, after any earlier edits.
        index: usize,
        /// The item that takes its place.
        value: Value,
    },
    /// Takes an item out of the list, so that later items move up by one.
    Remove {
        /// The path to the list.
        list: String,
        /// The item's position, from 0, after any earlier edits.
        index: usize,
    },
    /// Gives a key a value, whether it has one or not.
    Set {
        /// The path to the map, which must exist.
        map: String,
        /// The key within it.
        key: String,
        /// Its new value.
        value: Value,
    },
    /// Takes a key out of a map.
    Unset {
        /// The path to the map.
        map: String,
        /// The key within it.
        key: String,
    },
}

/// A file with edits that have not been saved.
#[derive(Clone, Debug)]
pub struct Draft {
    source: Rc<Source>,
    /// The new text of each edited document, by where the old one starts and ends.
    documents: BTreeMap<(usize, usize), String>,
}

impl Draft {
    /// A draft of the file that holds `origin`.
    pub fn of(origin: &Origin) -> Self {
        Self { source: origin.page.source.clone(), documents: BTreeMap::new() }
    }

    /// The file as it was read, without the edits.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Whether `origin` is in this file.
    pub fn holds(&self, origin: &Origin) -> bool {
        self.source.is_same_file(&origin.page.source)
    }

    /// Makes `edits` to an object in turn, and returns the object as it is read back. Unless the
    /// whole document then differs by just those edits, the draft stays as it was.
    pub fn edit(&mut self, origin: &Origin, edits: &[Edit]) -> Result<Value, Problem> {
        Ok(self.edit_together(&[(origin, edits)])?.pop().unwrap_or_default())
    }

    /// As [`Self::edit`], for different objects. It costs much less where many are items of one list.
    pub fn edit_all(&mut self, all: &[(&Origin, &[Edit])]) -> Result<Vec<Value>, Problem> {
        let (mut draft, mut objects) = (self.clone(), Vec::new());
        for together in
            all.chunk_by(|(a, _), (b, _)| a.page.document.range == b.page.document.range)
        {
            match draft.edit_together(together) {
                Ok(edited) => objects.extend(edited),
                // One at a time, the fault is found in its own object.
                Err(_) => {
                    for (origin, edits) in together {
                        objects.push(draft.edit(origin, edits)?);
                    }
                }
            }
        }
        *self = draft;
        Ok(objects)
    }

    /// For objects in one document. It is parsed once for the first edit of each, once for the second, and so on.
    fn edit_together(&mut self, all: &[(&Origin, &[Edit])]) -> Result<Vec<Value>, Problem> {
        let Some((first, first_edits)) = all.first() else { return Ok(Vec::new()) };
        for (origin, _) in all {
            if !self.holds(origin) {
                return Err(origin.problem("", format!("is not in {}", self.source.name)));
            }
            if !origin.is_written_out() {
                return Err(
                    origin.problem("", "a program makes the object from this: edit it by hand")
                );
            }
        }
        let document = &first.page.document;
        let place = (document.range.start, document.range.end);
        let mut text = self.documents.get(&place).map_or(first.page.text(), |it| it).to_owned();
        let read = |text: &str| documents::parse(text, document.is_json).ok();
        let unusual = || first.problem(first_edits.last().map_or("", Edit::parent), UNUSUAL);
        let mut expected = read(&text).ok_or_else(unusual)?;
        for round in 0..all.iter().map(|(_, edits)| edits.len()).max().unwrap_or(0) {
            let (root, mut splices) = (Node::parse(&text).ok_or_else(unusual)?, Vec::new());
            for (origin, edit) in
                all.iter().filter_map(|(origin, edits)| Some((origin, edits.get(round)?)))
            {
                let path = origin.steps_to(edit.parent());
                let refuse = |cause| origin.problem(edit.parent(), cause);
                edit.apply_to_value(&mut expected, &path)
                    .ok_or_else(|| refuse("has no such item"))?;
                splices.extend(edit.splices(&text, &root, &path).map_err(refuse)?);
            }
            text = spliced(&text, splices).ok_or_else(unusual)?;
        }
        let is_still_json = !document.is_json || serde_json::from_str::<Value>(&text).is_ok();
        if read(&text).as_ref() != Some(&expected) || !is_still_json {
            let cause = if first.page.text().contains('&') { SHARED } else { UNUSUAL };
            return Err(Problem { cause: cause.into(), ..unusual() });
        }
        self.documents.insert(place, text);
        let take = |(origin, _): &(&Origin, _)| {
            value_at(&mut expected, &origin.steps_to("")).map(Value::take)
        };
        Ok(all.iter().map(take).map(Option::unwrap_or_default).collect())
    }

    /// Adds objects right after the document that holds `origin`, or at the end of the list that does. The
    /// document cannot be edited after that.
    pub fn add_after(&mut self, origin: &Origin, objects: &[Value]) -> Result<(), Problem> {
        if let Some((list, _)) = origin.prefix.strip_suffix("].").and_then(|it| it.rsplit_once('['))
        {
            let appended =
                objects.iter().map(|it| Edit::Append { list: list.into(), value: it.clone() });
            return self
                .edit(&Origin::of(origin.page.clone()), &Vec::from_iter(appended))
                .map(drop);
        }
        let Document { range, is_json } = &origin.page.document;
        let (place, own) = ((range.start, range.end), origin.page.text());
        if objects.is_empty() {
            return Ok(());
        }
        let edited = self.documents.get(&place).map_or(own, |it| it);
        let text = if *is_json { listed(edited, objects) } else { followed(edited, objects) };
        let text =
            text.filter(|_| origin.prefix.is_empty()).ok_or_else(|| origin.problem("", UNUSUAL))?;
        self.documents.insert(place, text);
        Ok(())
    }

    /// Puts `text` in the place of the whole file, and of any earlier edits.
    pub fn set_text(&mut self, text: String) {
        self.documents = BTreeMap::from([((0, self.source.text.len()), text)]);
    }

    /// One draft for two, of which `later` was made from this one's text.
    pub fn followed_by(&self, later: &Self) -> Self {
        let mut both = self.clone();
        both.set_text(later.text().split_off(later.source.mark().len()));
        both
    }

    /// The new text, with the byte order mark if the file has one.
    pub fn text(&self) -> String {
        let (mut text, mut offset) = (self.source.mark().to_owned(), 0);
        for ((start, end), document) in &self.documents {
            text.extend([&self.source.text[offset..*start], document]);
            offset = *end;
        }
        text + &self.source.text[offset..]
    }

    /// The new text in the file's own encoding.
    pub fn bytes(&self) -> Vec<u8> {
        self.source.encode(self.text())
    }
}

/// kustomize reads only the first of several JSON values, so they become a List.
fn listed(document: &str, objects: &[Value]) -> Option<String> {
    let newline = Layout { text: document }.newline(0);
    let added =
        String::from_iter(objects.iter().map(|it| format!(",\n{it:#}").replace('\n', newline)));
    Some(format!(
        r#"{{"apiVersion": "v1", "kind": "List", "items": [{newline}{}{added}{newline}]}}"#,
        document.trim()
    ))
}

fn followed(document: &str, objects: &[Value]) -> Option<String> {
    let mut added = String::from(if document.ends_with('\n') { "" } else { "\n" });
    for object in objects {
        let reads_back = |it: &String| documents::parse(it, false).as_ref() == Ok(object);
        added.extend(["---\n", &yaml::to_block(object).filter(reads_back)?]);
    }
    Some(document.to_owned() + &added.replace('\n', Layout { text: document }.newline(0)))
}

impl Edit {
    fn parent(&self) -> &str {
        match self {
            Self::Append { list, .. } | Self::Replace { list, .. } | Self::Remove { list, .. } => {
                list
            }
            Self::Set { map, .. } | Self::Unset { map, .. } => map,
        }
    }

    fn apply_to_value(&self, document: &mut Value, path: &[String]) -> Option<()> {
        match (self, value_at(document, path)?) {
            (Self::Append { value, .. }, Value::Array(items)) => items.push(value.clone()),
            (Self::Replace { index, value, .. }, Value::Array(items)) => {
                *items.get_mut(*index)? = value.clone()
            }
            (Self::Remove { index, .. }, Value::Array(items)) if *index < items.len() => {
                _ = items.remove(*index)
            }
            (Self::Set { key, value, .. }, Value::Object(map)) => {
                _ = map.insert(key.clone(), value.clone())
            }
            (Self::Unset { key, .. }, Value::Object(map)) => _ = map.remove(key)?,
            _ => return None,
        }
        Some(())
    }

    fn splices(
        &self,
        text: &str,
        root: &Node,
        path: &[String],
    ) -> Result<Vec<Splice>, &'static str> {
        let reached = root.follow(path);
        let parent = reached.node;
        if !reached.is_exact || !matches!(parent.shape, Shape::List(_) | Shape::Map(_)) {
            return Err(BORROWED);
        }
        let layout = Layout { text };
        let splices = match self {
            Self::Append { value, .. } => layout.append(parent, value),
            Self::Replace { index, value, .. } => {
                parent.items().get(*index).map(|item| layout.replace(item, value))
            }
            Self::Remove { index, .. } => {
                reached.key.and_then(|it| layout.remove(it, parent, *index))
            }
            Self::Set { key, value, .. } => layout.set(parent, key, value),
            Self::Unset { key, .. } => layout.unset(reached.key, parent, key),
        };
        splices.ok_or(UNUSUAL)
    }
}

/// `None` if two of them overlap.
fn spliced(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|(range, _)| range.start);
    let (mut result, mut copied) = (String::new(), 0);
    for (range, replacement) in splices {
        result.extend([text.get(copied..range.start)?, &replacement]);
        copied = range.end;
    }
    Some(result + text.get(copied..)?)
}

fn value_at<'a>(root: &'a mut Value, path: &[String]) -> Option<&'a mut Value> {
    path.iter().try_fold(root, |value, step| match value {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        other => other.get_mut(step),
    })
}
