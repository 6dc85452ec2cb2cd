//! Where an object, and each part of it, stands in its file.

use std::{cell::OnceCell, ops::Range, path::Path, rc::Rc};

use serde_json::Value;

use crate::{
    Position, Problem, Source,
    documents::Document,
    outline::{Node, Shape, steps},
    secrets::secret_spans,
};

/// How many bytes an excerpt shows of each of its parts. Minified JSON is all one line.
const EXCERPT_BYTES: usize = 80;

/// Where an object came from.
#[derive(Clone, Debug)]
pub struct Origin {
    pub(crate) page: Rc<Page>,
    /// The way to the object within its document, such as `items[3].`.
    pub(crate) prefix: String,
    pub(crate) stand_in: Option<Rc<StandIn>>,
}

/// For an object that is not written out anywhere: the object, and the text that it comes from.
#[derive(Debug)]
pub(crate) struct StandIn {
    object: Value,
    span: Range<usize>,
}

/// A field within its line. Long parts are cut short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt<'a> {
    /// Where `field` begins in the file.
    pub position: Position,
    /// The text before the field on the same line.
    pub before: &'a str,
    /// The text of the field, up to the end of its first line.
    pub field: &'a str,
    /// The text after the field on the same line.
    pub after: &'a str,
}

#[derive(Debug)]
pub(crate) struct Page {
    pub source: Rc<Source>,
    pub document: Document,
    /// These are worked out on demand, since few documents are ever pointed at.
    outline: OnceCell<Option<Node>>,
    value: OnceCell<Value>,
    secrets: OnceCell<Vec<Range<usize>>>,
}

impl Page {
    pub(crate) fn new(source: Rc<Source>, document: Document) -> Self {
        let (outline, value, secrets) = Default::default();
        Self { source, document, outline, value, secrets }
    }

    pub(crate) fn text(&self) -> &str {
        &self.source.text[self.document.range.clone()]
    }

    /// Whether any of these bytes of the file are a Secret's content.
    fn has_secret_in(&self, bytes: Range<usize>) -> bool {
        let (start, secrets) =
            (self.document.range.start, self.secrets.get_or_init(|| secret_spans(self.text())));
        secrets.iter().any(|it| start + it.start < bytes.end && bytes.start < start + it.end)
    }

    pub(crate) fn problem(&self, offset: usize, cause: impl ToString) -> Problem {
        let position = self.source.position(self.document.range.start + offset);
        Problem::new(&self.source.name, Some(position), cause)
    }
}

impl Origin {
    pub(crate) fn of(page: Rc<Page>) -> Self {
        Self { page, prefix: String::new(), stand_in: None }
    }

    /// The whole of a file, whatever its syntax.
    pub fn of_text(source: Source) -> Self {
        let document = Document { range: 0..source.text.len(), is_json: false };
        Self::of(Page::new(source.into(), document).into())
    }

    /// The origin of the value at a path within this object, such as `objects[2]`.
    pub fn within(&self, path: &str) -> Self {
        Self { prefix: format!("{}{path}.", self.prefix), ..self.clone() }
    }

    /// An origin for an `object` that a program makes from this text. Each of its fields points at `span`
    /// within [`Self::text`], and it cannot be edited.
    pub fn standing_in_for(&self, object: Value, span: Range<usize>) -> Self {
        let start = self.page.document.range.start;
        let stand_in = StandIn { object, span: start + span.start..start + span.end };
        Self { stand_in: Some(stand_in.into()), ..self.clone() }
    }

    /// Whether the object stands in its file as it is, and not for something that a program makes.
    pub fn is_written_out(&self) -> bool {
        self.stand_in.is_none()
    }

    /// The text of the whole document that holds the object.
    pub fn text(&self) -> &str {
        self.page.text()
    }

    /// The name of the file, as messages show it.
    pub fn file(&self) -> &str {
        &self.page.source.name
    }

    /// The file, past any links. `None` for a stream.
    pub fn path(&self) -> Option<&Path> {
        self.page.source.path()
    }

    /// Whether both lead to one place in one file.
    pub fn is_same_place(&self, other: &Self) -> bool {
        let place = |it: &Self| {
            (it.page.document.range.clone(), it.stand_in.as_ref().map(|it| it.span.clone()))
        };
        place(self) == place(other)
            && self.prefix == other.prefix
            && self.page.source.is_same_file(&other.page.source)
    }

    /// Where a field such as `rules[2].verbs` stands, or the nearest part above it that exists.
    pub fn position(&self, field: &str) -> Position {
        self.page.source.position(self.span(field).start)
    }

    /// A problem that points at `field`, or at the nearest part above it that exists.
    pub fn problem(&self, field: &str, cause: impl ToString) -> Problem {
        Problem::new(self.file(), Some(self.position(field)), cause)
    }

    /// The text at [`Self::position`]. A part that would show a Secret's content is empty.
    pub fn excerpt(&self, field: &str) -> Excerpt<'_> {
        let (text, span) = (&self.page.source.text, self.span(field));
        let line_from = |start: usize| {
            let rest = &text[start..text.floor_char_boundary(start + EXCERPT_BYTES)];
            rest.split(['\r', '\n']).next().unwrap_or_default()
        };
        let before =
            &text[text.ceil_char_boundary(span.start.saturating_sub(EXCERPT_BYTES))..span.start];
        let field = line_from(span.start);
        let field = &field[..field.floor_char_boundary(span.len())];
        let before = before.rsplit('\n').next().unwrap_or_default();
        let (start, end) = (span.start, span.start + field.len());
        let shown = |bytes: Range<usize>| {
            if self.page.has_secret_in(bytes.clone()) { "" } else { &text[bytes] }
        };
        Excerpt {
            position: self.page.source.position(start),
            before: shown(start - before.len()..start),
            field: shown(start..end),
            after: shown(end..end + line_from(end).len()),
        }
    }

    /// The object, read again.
    pub fn object(&self) -> &Value {
        if let Some(stand_in) = &self.stand_in {
            return &stand_in.object;
        }
        self.steps_to("").iter().fold(self.document(), |value, step| match step.parse::<usize>() {
            Ok(index) => &value[index],
            Err(_) => &value[step],
        })
    }

    /// The whole document that holds the object, such as a List.
    pub fn document(&self) -> &Value {
        let Page { document, value, .. } = &*self.page;
        let read = || crate::documents::parse(self.page.text(), document.is_json);
        value.get_or_init(|| read().unwrap_or_default())
    }

    /// The template that Helm says it rendered the object from.
    pub fn template(&self) -> Option<&str> {
        self.page.text().lines().take(3).find_map(|line| line.strip_prefix("# Source: "))
    }

    /// From the top of the document to a field of the object.
    pub(crate) fn steps_to(&self, field: &str) -> Vec<String> {
        [steps(&self.prefix), steps(field)].concat()
    }

    fn span(&self, field: &str) -> Range<usize> {
        if let Some(stand_in) = &self.stand_in {
            return stand_in.span.clone();
        }
        let outline = self.page.outline.get_or_init(|| Node::parse(self.page.text()));
        let span = outline.as_ref().map(|root| {
            let reached = root.follow(&self.steps_to(field));
            // An alias says more about where the rest of the path went than its key does.
            let is_alias = !reached.is_exact && matches!(reached.node.shape, Shape::Alias);
            reached.key.filter(|_| !is_alias).unwrap_or(reached.node).span.clone()
        });
        let (span, start) = (span.unwrap_or_default(), self.page.document.range.start);
        start + span.start..start + span.end
    }
}
