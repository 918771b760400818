//! Writes random scripts for the columns and lookups of the differential test.
//! Expressions mostly have the kind that is asked for, so that most scripts pass the checks.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
enum Want {
    Int,
    Number,
    Text,
    Bool,
    Array,
    Map,
    /// A function of one int.
    Function,
    /// A single value whose kind is known only when it runs.
    Any,
}

const HOLES: [(&str, Want); 8] = [
    ("<i>", Want::Int),
    ("<n>", Want::Number),
    ("<t>", Want::Text),
    ("<b>", Want::Bool),
    ("<a>", Want::Array),
    ("<m>", Want::Map),
    ("<?>", Want::Any),
    ("<f>", Want::Function),
];

const FUNCTIONS: &str = r#"
fn pick(flag, a, b) { if flag { return a; } b }
fn down(n) { if n <= 0 || n > 20 { 0 } else { 1 + down(n - 1) } }
fn strict(x) { if x == () { throw "nothing"; } x }
fn bump(n) { this += 1; if n > 0 && n < 4 { this.bump(n - 1); } strict(n) }
fn add(a, b) { a + b }
fn adder(n) { |x| x + n }
fn counter(n) { |x| { n += x; n } }
"#;

/// Each `<x>` is filled with an expression: see `HOLES`.
/// The forms before the first hole are the leaves.
fn forms(want: Want) -> &'static [&'static str] {
    match want {
        Want::Int => &[
            "src.i",
            "(src.j ?? 2)",
            "0",
            "1",
            "3",
            "-1",
            "row_number()",
            "(<i> + <i>)",
            "(<i> - <i>)",
            "(<i> * <i>)",
            "(<i> / <i>)",
            "(<i> % <i>)",
            "(<i> & <i>)",
            "(-<i>)",
            "<t>.len()",
            "<a>.len",
            "down(<i>)",
            "(if <b> { <i> } else { <i> })",
            "(<i> ?? <i>)",
            "<a>.reduce(|sum, x| sum + x, 0)",
            "<a>.index_of(|x| x > <i>)",
            "(switch <i> { 0 | 1 => <i>, 2..9 if <b> => <i>, _ => <i> })",
            "(src.day?.month() ?? <i>)",
            "<t>.index_of(<t>)",
            "<a>.reduce_rev(|sum| sum * 2 - this, 0)",
            "(<a>.find(|| this > 1, <i>) ?? 0)",
            "(<m>[<t>] ?? <m>.len())",
            "<f>.call(<i>)",
        ],
        Want::Number => &[
            "(src.f ?? 1.5)",
            "src.d",
            "0.25",
            "2.0",
            "<i>",
            "(<n> + <n>)",
            "(<n> - <n>)",
            "(<n> * <n>)",
            "(<n> / <n>)",
            "(<n>).round(2)",
            "abs(<n>)",
            "max(<n>, <n>)",
            "pick(<b>, <n>, <n>)",
            "(lookup(\"value\", <i>) ?? <n>)",
        ],
        Want::Text => &[
            "src.s",
            "src.t",
            "\"abc\"",
            "\"\"",
            "\"abcdefghijk\"",
            "(<t> + <t>)",
            "<t>.to_upper()",
            "<t>.trim()",
            "<t>.sub_string(<i>, 2)",
            "`${<?>}-${<n>}`",
            "(<t>)[1..3]",
            "<t>.replace(\"a\", <t>)",
            "(lookup(\"thing\", <i>)?.name ?? <t>)",
            "<a>.join(\"+\")",
            "(switch <t> { \"abc\" => <t>, \"\" | \"zero\" => \"none\", _ => <t> })",
        ],
        Want::Bool => &[
            "(src.b ?? true)",
            "true",
            "false",
            "(<i> < <i>)",
            "(<n> >= <n>)",
            "(<n> == <n>)",
            "(<t> == <t>)",
            "(<t> != <t>)",
            "(<t> < <t>)",
            "(<b> && <b>)",
            "(<b> || <b>)",
            "(!<b>)",
            "(<?> == ())",
            "(<i> in 0..=2)",
            "(<i> in <a>)",
            "(<t> in <t>)",
            "<a>.some(|x| x == <i>)",
            "<t>.is_empty()",
            "(<b> == <b>)",
            "(<?> != <?>)",
        ],
        Want::Array => &[
            "[1, 2, 3]",
            "[src.j ?? 0]",
            "[<i>, <i>]",
            "<a>.map(|x, i| x * i + <i>)",
            "<a>.filter(|x| x != <i>)",
            "(<a> + <a>)",
            "(<a>)[1..]",
            "<a>.map(|| this - <i>)",
            "<m>.values()",
            "<a>.map(<f>)",
        ],
        Want::Map => &[
            "#{}",
            "#{ abc: 1, zero: 0 }",
            "#{ abc: <i>, b: <i> }",
            "<m>.filter(|key, n| key != <t> && n != <i>)",
            "<m>.map(|key| this + key.len())",
        ],
        Want::Function => &[
            "(|x| x * 2)",
            "adder(1)",
            "counter(0)",
            "(|x| x + <i>)",
            "adder(<i>)",
            "add.curry(<i>)",
            "pick(<b>, <f>, <f>)",
        ],
        Want::Any => &[
            "lookup(\"value\", src.j)",
            "src.day",
            "()",
            "'c'",
            "<i>",
            "<n>",
            "<t>",
            "<b>",
            "pick(<b>, <?>, <?>)",
            "(<a>)[<i>]",
            "lookup(\"thing\", <i>).v",
            "lookup(\"thing\", <i>)?[0]",
            "strict(<?>)",
            "(<?> ?? <?>)",
            "#{ a: <?>, b: <i> }[<t>]",
            "lookup_all(\"value\", <i>).get(-1)",
            "(pick(<b>, <i>, <t>) + pick(<b>, <i>, <t>))",
        ],
    }
}

struct Writer {
    random: Rng,
    variables: Vec<(String, Want)>,
    in_loop: bool,
    uses_state: bool,
    /// Derived SQL leaves the rows that make a function value to the script, so few scripts have them.
    uses_functions: bool,
}

pub fn script(seed: u64) -> String {
    let mut writer = Writer {
        random: Rng::with_seed(seed),
        variables: Vec::new(),
        in_loop: false,
        uses_state: seed.is_multiple_of(4),
        uses_functions: seed.is_multiple_of(4) || seed % 16 == 1,
    };
    format!("{FUNCTIONS}dst.row = row_number();\n{}", writer.block(3))
}

impl Writer {
    fn expr(&mut self, want: Want, depth: u32) -> String {
        if let Some(variable) = self.variable(want).filter(|_| self.random.u32(..3) == 0) {
            return variable;
        }
        let forms =
            Vec::from_iter(forms(want).iter().filter(|form| self.uses_functions || !form.contains("<f>")));
        let leaves = forms.iter().take_while(|form| !form.contains('<')).count();
        let form = forms[self.random.usize(..if depth == 0 { leaves } else { forms.len() })];
        self.fill(form, depth.saturating_sub(1))
    }

    fn fill(&mut self, form: &str, depth: u32) -> String {
        match HOLES
            .iter()
            .filter_map(|(hole, want)| Some((form.find(hole)?, *want)))
            .min_by_key(|(at, _)| *at)
        {
            Some((at, want)) => {
                format!("{}({}){}", &form[..at], self.expr(want, depth), self.fill(&form[at + 3..], depth))
            }
            None => form.into(),
        }
    }

    fn variable(&mut self, want: Want) -> Option<String> {
        let suitable: Vec<_> = self.variables.iter().filter(|(_, kind)| *kind == want).collect();
        self.random.choice(suitable).map(|(name, _)| name.clone())
    }

    fn declare(&mut self, want: Want) -> String {
        self.variables.push((format!("v{}", self.variables.len()), want));
        format!("v{}", self.variables.len() - 1)
    }

    /// Ends by writing the variables that it declared, so that their values are compared.
    fn block(&mut self, depth: u32) -> String {
        let outer = self.variables.len();
        let statements: String =
            (0..self.random.u32(1..=depth + 2)).map(|_| self.statement(depth) + "\n").collect();
        let shown: String = self
            .variables
            .drain(outer..)
            .map(|(name, want)| match want {
                Want::Function => format!("dst.{name} = {name}.call(1); "),
                _ => format!("dst.{name} = to_debug({name}); "),
            })
            .collect();
        statements + shown.as_str()
    }

    fn loop_body(&mut self, depth: u32) -> String {
        let outer = std::mem::replace(&mut self.in_loop, true);
        let body = self.block(depth);
        self.in_loop = outer;
        body
    }

    fn statement(&mut self, depth: u32) -> String {
        let (_, want) = HOLES[self.random.usize(..HOLES.len() - usize::from(!self.uses_functions))];
        match (self.random.u32(..if depth == 0 { 9 } else { 15 }), self.variable(want)) {
            (0..=3, Some(name)) => {
                let count = if matches!(want, Want::Array | Want::Map) { 3 } else { 1 };
                let changes: &[&str] = match want {
                    Want::Int => &[" += <i>", " *= <i>", " = <i>", ".bump(<i>)"],
                    Want::Number => &[" += <n>", " /= <n>"],
                    Want::Text => &[" += <t>", " += 'x'", " += 'é'"],
                    Want::Bool => &[" = <b>"],
                    Want::Array => &[
                        " = <a>",
                        ".push(<i>)",
                        " += <i>",
                        " += <a>",
                        "[0] = <i>",
                        "[-1] += <i>",
                        ".set(<i>, <i>)",
                        ".insert(<i>, <i>)",
                        ".remove(<i>)",
                        ".pop()",
                        ".shift()",
                        ".reverse()",
                        ".sort()",
                        ".for_each(|i| this += i)",
                        ".dedup(|a, b| a >= b)",
                        ".retain(|| this != <i>)",
                    ],
                    Want::Map => &[" = <m>", "[<t>] = <i>", ".abc = <i>", ".remove(<t>)", ".drain(|key| this > <i>)"],
                    Want::Function => &[" = <f>"],
                    Want::Any => &[" = <?>", " += <?>"],
                };
                let change = |_| {
                    let change = changes[self.random.usize(..changes.len())];
                    format!("{name}{};", self.fill(change, 1))
                };
                (0..count).map(change).collect()
            }
            (4, _) if self.random.bool() => self.fill("dst.any = <?>;", 2),
            (4, _) => self.fill("{ let n = (<i>) ?? 0; if <b> { n += 1; } if n > 2 { n -= 9; } dst.n = n; }", 1),
            (5, _) if self.in_loop => self.fill("if <b> { continue; } if <b> && <b> { break; }", 1),
            (5, _) => self.fill("if <b> && <b> && <b> { skip(); }", 1),
            (6, _) if self.uses_state => self.fill("state.count += 1; state.seen[<t>] = <?>; dst.state = `${state.count} ${state.seen.len()} ${state.seen.abc}`;", 1),
            (9 | 10, _) => format!("if {} {{ {} }} else {{ {} }}", self.expr(Want::Bool, 2), self.block(depth - 1), self.block(depth - 1)),
            (11, _) => format!("try {{ {} }} catch (error) {{ dst.error = error; {} }}", self.block(depth - 1), self.block(depth - 1)),
            (12 | 13, _) => {
                let over = if self.random.bool() { self.fill("0..<i> % 4", 1) } else { self.expr(Want::Array, 1) };
                let item = self.declare(Want::Int);
                let body = self.loop_body(depth - 1);
                self.variables.pop();
                format!("for {item} in {over} {{ {body} }}")
            }
            (14, _) => {
                let (text, built) = (self.expr(Want::Text, 1), self.declare(Want::Text));
                format!("let {built} = \"\"; for letter in {text} {{ if letter > 'a' {{ {built} += letter; }} {} }}", self.loop_body(0))
            }
            _ => {
                let value = self.expr(want, 3);
                format!("let {} = {value};", self.declare(want))
            }
        }
    }
}
