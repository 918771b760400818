//! Errors as data: what went wrong, where, and the way out. They are rendered here and nowhere else.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is, which decides how far it reaches.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// The command, job, script or SQL is wrong.
    Mistake,
    /// The run cannot go on.
    Failure,
    /// One row is at fault. A run that collects rejects goes on without it.
    Row,
}

/// A problem with a job or a run. `Display` shows it with its source line and remedy.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Option<Place>,
    remedies: Vec<String>,
}

/// A job file or script, kept so that an error can quote it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Document {
    pub path: PathBuf,
    pub text: String,
}

/// A stretch of a document, in bytes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Place {
    pub document: Arc<Document>,
    pub range: Range<usize>,
}

impl Place {
    pub fn line(&self) -> usize {
        let before = &self.document.text.as_bytes()[..self.range.start];
        memchr::memchr_iter(b'\n', before).count() + 1
    }
}

impl fmt::Display for Place {
    /// Leaves the folder out, so that a reject reads the same wherever the job is run from.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.document.path.file_name().unwrap_or_default();
        write!(f, "{}:{}", name.display(), self.line())
    }
}

impl Error {
    #[cold]
    fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(Details { kind, message, place: None, remedies: Vec::new() }))
    }

    pub(crate) fn mistake(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Mistake, message.into())
    }

    pub(crate) fn failure(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failure, message.into())
    }

    pub(crate) fn row(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Row, message.into())
    }

    /// A failure to `action` ("read", "write") a file.
    pub(crate) fn io(action: &str, path: &Path, cause: impl fmt::Display) -> Self {
        Self::failure(format!("cannot {action} {}: {cause}", path.display()))
    }

    /// Says where the error is, unless that is known already: the innermost place is the most exact.
    pub(crate) fn at(mut self, place: impl Into<Option<Place>>) -> Self {
        if self.0.place.is_none() {
            self.0.place = place.into();
        }
        self
    }

    pub(crate) fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedies.push(remedy.into());
        self
    }

    /// Offers the known name nearest to a misspelt one, or else lists what there is.
    pub(crate) fn suggest<S: AsRef<str>>(self, wrong: &str, known: impl IntoIterator<Item = S>) -> Self {
        const LISTED: usize = 24;
        let known: Vec<S> = known.into_iter().collect();
        let mut known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        known.dedup();
        let likeness =
            |name: &str| strsim::normalized_damerau_levenshtein(&wrong.to_lowercase(), &name.to_lowercase());
        match known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
            Some(nearest) if likeness(nearest) >= 0.55 => self.remedy(format!("did you mean `{nearest}`?")),
            Some(_) if known.len() <= LISTED => self.remedy(format!("choose from `{}`", known.join("`, `"))),
            _ => self,
        }
    }

    /// Puts what was being done in front of the message.
    pub(crate) fn during(mut self, activity: impl fmt::Display) -> Self {
        self.0.message = format!("{activity}: {}", self.0.message);
        self
    }

    pub(crate) fn into_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Rewrites the message and the remedies.
    pub(crate) fn map_text(mut self, rewrite: impl Fn(&str) -> String) -> Self {
        self.0.message = rewrite(&self.0.message);
        self.0.remedies.iter_mut().for_each(|remedy| *remedy = rewrite(remedy));
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, without its place or remedies.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The error on one line, as a reject file holds it.
    pub(crate) fn brief(&self) -> String {
        match &self.0.place {
            Some(place) => format!("{} ({place})", self.0.message),
            None => self.0.message.clone(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let snippet = self.0.place.iter().map(|Place { document, range }| {
            Snippet::source(&document.text)
                .path(document.path.to_string_lossy())
                .annotation(AnnotationKind::Primary.span(range.clone()))
        });
        let remedies = self.0.remedies.iter().map(|remedy| Level::HELP.message(remedy));
        let report = Level::ERROR.primary_title(&self.0.message).elements(snippet).elements(remedies);
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

impl std::error::Error for Error {}
