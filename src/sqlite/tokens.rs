//! SQL text cut into tokens by SQLite's rules. Unlike a parser, this accepts whatever SQLite does.

/// The tokens of `sql`, each with its byte offset. Spaces and comments are left out.
pub(crate) fn tokens(sql: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut start = 0;
    let all = std::iter::from_fn(move || {
        let rest = Some(&sql[start..]).filter(|rest| !rest.is_empty())?;
        let token = (start, &rest[..length(rest)]);
        start += token.1.len();
        Some(token)
    });
    all.filter(|(_, token)| {
        !(token.trim_ascii().is_empty() || token.starts_with("--") || token.starts_with("/*"))
    })
}

/// The length of the token that `text` starts with.
fn length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let through =
        |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |at| from + at + end.len());
    let run = |belongs: &dyn Fn(u8) -> bool| 1 + bytes[1..].iter().take_while(|byte| belongs(**byte)).count();
    let in_word = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    match bytes {
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => through(2, "*/"),
        [b'[', ..] => through(1, "]"),
        [quote @ (b'\'' | b'"' | b'`'), ..] => {
            let mut end = 0;
            while bytes.get(end) == Some(quote) {
                end = through(end + 1, &text[..1]);
            }
            end
        }
        [b'?', ..] => run(&|byte| byte.is_ascii_digit()),
        [b'<' | b'>' | b'=' | b'!', ..] => run(&|byte| b"<>=".contains(&byte)),
        [first, ..] if in_word(*first) || b":@".contains(first) => run(&in_word),
        _ => 1,
    }
}

/// `sql` with some tokens replaced. `replace` is given each token and the one after it.
pub(crate) fn rewrite(sql: &str, mut replace: impl FnMut(&str, &str) -> Option<String>) -> String {
    let (mut rewritten, mut copied) = (String::new(), 0);
    let mut tokens = tokens(sql).peekable();
    while let Some((start, token)) = tokens.next() {
        if let Some(other) = replace(token, tokens.peek().map_or("", |(_, next)| next)) {
            rewritten.extend([&sql[copied..start], &other]);
            copied = start + token.len();
        }
    }
    rewritten + &sql[copied..]
}

/// The name that an identifier stands for.
pub(crate) fn unquote(token: &str) -> String {
    match token.as_bytes() {
        [b'"', .., b'"'] => token[1..token.len() - 1].replace("\"\"", "\""),
        [b'`', .., b'`'] | [b'[', .., b']'] => token[1..token.len() - 1].into(),
        _ => token.into(),
    }
}

/// Whether `sql` has this keyword or name, in any case.
pub(crate) fn mentions(sql: &str, name: &str) -> bool {
    tokens(sql).any(|(_, token)| unquote(token).eq_ignore_ascii_case(name))
}

/// The unquoted words of a statement that are outside all parentheses, in upper case.
pub(crate) fn words(sql: &str) -> Vec<String> {
    let mut depth = 0;
    let outer = tokens(sql).filter(|(_, token)| {
        depth += i32::from(*token == "(") - i32::from(*token == ")");
        depth == 0 && token.starts_with(char::is_alphabetic)
    });
    outer.map(|(_, word)| word.to_ascii_uppercase()).collect()
}
