//! Reads the script and the modules that it imports, and has Rhai parse them.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use rhai::{AST, Engine, ParseError, ParseErrorType, Position, Stmt};

use super::ir::Span;
use super::lower::CALLBACKS;
use super::tokens::TokenFacts;
use crate::error::{Document, Place};
use crate::job::Job;
use crate::{Error, ErrorKind, Result};

const MAX_NESTING: usize = 1000;

/// The script or a module. The script is the first, and `CALLBACKS` the last.
pub(super) struct File {
    pub document: Arc<Document>,
    pub ast: AST,
    /// Each import's alias, and the position of its file.
    pub imports: Vec<(String, usize)>,
    pub tokens: TokenFacts,
}

pub(super) fn parse(job: &Job) -> Result<Vec<File>> {
    let document = match (&job.script_text, &job.script) {
        (None, Some(path)) => read(path).map_err(|error| error.at(job.place(&["script"])))?,
        (text, _) => Document {
            path: job.document.path.with_file_name("script"),
            text: text.as_deref().unwrap_or("dst = src;").into(),
        },
    };

    let mut files = vec![parse_file(document)?];
    let mut next = 0;
    while next < files.len() {
        for (alias, path, place) in imports(&files[next], next)? {
            let known = files
                .iter()
                .position(|file| same_file::is_same_file(&file.document.path, &path).unwrap_or(false));
            let position = known.unwrap_or(files.len());
            if known.is_none() {
                files.push(parse_file(read(&path).map_err(|error| error.at(place))?)?);
            }
            files[next].imports.push((alias, position));
        }
        next += 1;
    }
    files.push(parse_file(Document { path: PathBuf::new(), text: CALLBACKS.into() })?);
    Ok(files)
}

fn read(path: &Path) -> Result<Document> {
    let text = std::fs::read_to_string(path)
        .map_err(|cause| Error::io("read", path, cause).into_kind(ErrorKind::Mistake))?;
    Ok(Document { path: path.into(), text: text.trim_start_matches('\u{feff}').into() })
}

fn parse_file(document: Document) -> Result<File> {
    let document = Arc::new(document);
    let mut engine = Engine::new_raw();
    engine.set_max_expr_depths(MAX_NESTING, MAX_NESTING);
    let tokens = Rc::new(RefCell::new(Vec::new()));
    let seen = tokens.clone();
    #[expect(deprecated, reason = "Rhai marks its unstable calls so, and its version is pinned")]
    engine.on_parse_token(move |token, position, _| {
        seen.borrow_mut().push((token.clone(), position));
        token
    });
    let ast = engine.compile(&document.text).map_err(|error| explain(&error, &document))?;
    Ok(File { document, ast, imports: Vec::new(), tokens: TokenFacts::of(&tokens.take()) })
}

fn imports(file: &File, position: usize) -> Result<Vec<(String, PathBuf, Place)>> {
    let mut found = Vec::new();
    for statement in file.ast.statements() {
        let Stmt::Import(import, _) = statement else { continue };
        let (target, alias) = &**import;
        let place = place(&file.document, span(position, target.position()));
        let (rhai::Expr::StringConstant(name, _), false) = (target, alias.is_empty()) else {
            return Err(Error::mistake("an import needs a file name in quotes and an alias")
                .at(place)
                .remedy(r#"write it as: import "rules" as rules;"#));
        };
        let name = format!("{}.rhai", name.trim_end_matches(".rhai"));
        found.push((alias.name.to_string(), file.document.path.with_file_name("").join(name), place));
    }
    Ok(found)
}

fn explain(ParseError(cause, position): &ParseError, document: &Arc<Document>) -> Error {
    let place = place(document, span(0, *position));
    let (before, word) = (&document.text[..place.range.start], &document.text[place.range.clone()]);
    let error = if before.ends_with('.') && word.starts_with(char::is_alphabetic) {
        Error::mistake(format!("`{word}` is a reserved word in Rhai"))
            .remedy(format!(r#"reach a column of that name with brackets: src["{word}"], dst["{word}"]"#))
    } else if let ParseErrorType::Reserved(word) = &**cause {
        let remedy = if matches!(word.as_str(), "null" | "nil") {
            "null is written ()"
        } else {
            "use another name, or put a key of a map in quotes"
        };
        Error::mistake(format!("`{word}` is a reserved word in Rhai")).remedy(remedy)
    } else if let ParseErrorType::BadInput(rhai::LexError::MalformedEscapeSequence(_)) = **cause {
        Error::mistake(cause.to_string())
            .remedy(r##"double the backslash, or use a raw string, as for a pattern: #"\d+"#"##)
    } else if let ParseErrorType::ExprTooDeep = **cause {
        Error::mistake(format!("this nests more than {MAX_NESTING} deep"))
            .remedy("use `switch` or a lookup for a long chain of `else if`")
    } else {
        Error::mistake(cause.to_string())
    };
    error.at(place)
}

pub(super) fn span(file: usize, position: Position) -> Span {
    Span { file, line: position.line().unwrap_or(1), column: position.position().unwrap_or(1) }
}

/// The word or operator that starts at `span`.
pub(super) fn place(document: &Arc<Document>, span: Span) -> Place {
    let text = &document.text;
    let line_start: usize = text.split_inclusive('\n').take(span.line.saturating_sub(1)).map(str::len).sum();
    let start = line_start
        + text[line_start..].chars().take(span.column.saturating_sub(1)).map(char::len_utf8).sum::<usize>();
    let rest = &text[start..];
    let length = |belongs: fn(char) -> bool| rest.find(|letter| !belongs(letter)).unwrap_or(rest.len());
    let quoted = rest.strip_prefix('"').and_then(|inner| inner.find('"')).map_or(0, |end| end + 2);
    let word = length(|letter| letter.is_alphanumeric() || letter == '_');
    let operator = length(|letter| "+-*/%<>=!&|?".contains(letter));
    Place { document: document.clone(), range: start..start + quoted.max(word).max(operator) }
}
