//! The edits that make a function smaller, and keep it as free of undefined behaviour as it was.

use super::function::{IrFunction, Statement};
use super::types::{I1, Value, is_separator, names_in};

/// An instruction means no less without one of these.
const OPTIONAL_WORDS: [&str; 7] = ["nnan ", "ninf ", "volatile ", "inbounds ", "nsw ", "nuw ", "exact "];

impl IrFunction {
    /// Functions that are one step smaller, with the largest steps first.
    pub fn smaller(&self) -> impl Iterator<Item = Self> {
        let size: usize = count(&self.body);
        let lengths = std::iter::successors(Some(size.div_ceil(2)), |&length| (length > 1).then(|| length.div_ceil(2)));
        let spans =
            lengths.flat_map(move |length| (0..size).step_by(length.max(1)).rev().map(move |at| at..at + length));
        let removed = spans.map(|span| self.edited(|at, statement| span.contains(&at).then(|| removal(statement))));
        let one = move |edit: fn(&Statement) -> Option<Edit>| {
            (0..size).map(move |place| self.edited(|at, statement| if at == place { edit(statement) } else { None }))
        };
        let plainer =
            [Self { returned: None, ..self.clone() }.tidied(), Self { attributes: String::new(), ..self.clone() }];
        let bare = |place: usize| {
            let mut function: Self = self.clone();
            function.parameters[place].1 = function.parameters[place].1.trim_end_matches("noalias").trim_end();
            function
        };
        let all = removed
            .chain(one(|it| inlining(it, 0)))
            .chain(one(|it| inlining(it, 1)))
            .chain(one(bypass))
            .chain(one(plain))
            .chain(plainer);
        all.chain((0..self.parameters.len()).map(bare)).filter(move |each| each != self && each.is_whole())
    }

    /// Whether each local is filled, and each pair is there of which a member is read.
    fn is_whole(&self) -> bool {
        let text: String = self.to_string();
        let mut locals = text.lines().filter_map(|line| line.trim().split_once(" = alloca "));
        let mut pairs =
            text.lines().filter_map(|line| line.split_once("extractvalue ")?.1.split_once("} ")?.1.split_once(','));
        locals.all(|(name, _)| text.contains(&format!("@fill(ptr {name})")))
            && pairs.all(|(name, _)| text.contains(&format!("{name} = ")))
    }

    /// Statements are numbered with those inside another after it.
    fn edited(&self, mut edit: impl FnMut(usize, &Statement) -> Option<Edit>) -> Self {
        let mut whole: Edit = Edit::default();
        whole.statements = apply(&self.body, &mut 0, &mut edit, &mut whole);
        let mut function: Self = Self { body: whole.statements, ..self.clone() };
        function.parameters.extend(whole.parameters.into_iter().map(|value| (value, "")));
        whole.renames.iter().for_each(|(old, new)| function.rename(old, new));
        if function == *self { function } else { function.tidied() }
    }

    fn rename(&mut self, old: &str, new: &str) {
        let rename = |text: &mut String| {
            let each = |piece: &str| match piece.strip_prefix(old) {
                Some(rest) if rest.chars().all(is_separator) => format!("{new}{rest}"),
                _ => piece.to_owned(),
            };
            *text = text.split_inclusive(is_separator).map(each).collect();
        };
        each_operand(&mut self.body, &rename);
        self.returned.iter_mut().for_each(|value| rename(&mut value.name));
    }

    /// Without the parameters that nothing uses.
    fn tidied(mut self) -> Self {
        let parameters: Vec<(Value, &str)> = std::mem::take(&mut self.parameters);
        let text: String = self.to_string();
        let is_used = |(value, _): &(Value, &str)| names_in(&text).any(|name| name == value.name);
        Self { parameters: parameters.into_iter().filter(is_used).collect(), ..self }
    }
}

/// What takes a statement's place.
#[derive(Default)]
struct Edit {
    statements: Vec<Statement>,
    /// Values that the caller now gives.
    parameters: Vec<Value>,
    renames: Vec<(String, String)>,
}

fn count(statements: &[Statement]) -> usize {
    let own = |statement: &Statement| match statement {
        Statement::Instruction { .. } => 1,
        Statement::If { body, .. } | Statement::Loop { body, .. } => 1 + count(body),
        Statement::Fork { arms, .. } => 1 + arms.iter().map(|arm| count(&arm.body)).sum::<usize>(),
    };
    statements.iter().map(own).sum()
}

fn apply(
    statements: &[Statement],
    next: &mut usize,
    edit: &mut impl FnMut(usize, &Statement) -> Option<Edit>,
    whole: &mut Edit,
) -> Vec<Statement> {
    let mut kept: Vec<Statement> = Vec::new();
    for mut statement in statements.iter().cloned() {
        let at: usize = std::mem::replace(next, *next + 1);
        for body in bodies(&mut statement) {
            *body = apply(body, next, edit, whole);
        }
        let Some(own) = edit(at, &statement) else {
            kept.push(statement);
            continue;
        };
        kept.extend(own.statements);
        whole.parameters.extend(own.parameters);
        whole.renames.extend(own.renames);
    }
    kept
}

fn bodies(statement: &mut Statement) -> Vec<&mut Vec<Statement>> {
    match statement {
        Statement::Instruction { .. } => Vec::new(),
        Statement::If { body, .. } | Statement::Loop { body, .. } => vec![body],
        Statement::Fork { arms, .. } => arms.iter_mut().map(|arm| &mut arm.body).collect(),
    }
}

fn each_operand(statements: &mut [Statement], visit: &impl Fn(&mut String)) {
    for statement in statements {
        match statement {
            Statement::Instruction { text, .. } => visit(text),
            Statement::If { condition, join, .. } => {
                [condition, &mut join.outside, &mut join.inside].into_iter().for_each(visit)
            }
            Statement::Fork { operand, arms, .. } => {
                arms.iter_mut().map(|arm| &mut arm.value).chain([operand]).for_each(visit);
            }
            Statement::Loop { start, count, joins, .. } => {
                joins
                    .iter_mut()
                    .flat_map(|join| [&mut join.outside, &mut join.inside])
                    .chain([start, count])
                    .for_each(visit);
            }
        }
        bodies(statement).into_iter().for_each(|body| each_operand(body, visit));
    }
}

/// A result becomes a parameter, or a constant where not every calling convention has its type.
fn removal(statement: &Statement) -> Edit {
    let parameters: Vec<Value> = match statement {
        Statement::Instruction { result: Some(result), .. } if result.r#type == I1 => {
            return Edit { renames: vec![(result.name.clone(), "true".to_owned())], ..Edit::default() };
        }
        Statement::Instruction { result, .. } => Vec::from_iter(result.clone()),
        Statement::If { join, .. } => vec![join.result.clone()],
        Statement::Fork { result, .. } => vec![result.clone()],
        Statement::Loop { joins, .. } => joins.iter().map(|join| join.result.clone()).collect(),
    };
    let statements = bodies(&mut statement.clone()).into_iter().flat_map(std::mem::take).collect();
    Edit { statements, parameters, ..Edit::default() }
}

/// Runs one of its bodies exactly once.
fn inlining(statement: &Statement, which: usize) -> Option<Edit> {
    let (body, renames): (&Vec<Statement>, Vec<(&Value, &String)>) = match statement {
        Statement::If { body, join, .. } if which == 0 => (body, vec![(&join.result, &join.inside)]),
        Statement::Loop { body, joins, .. } if which == 0 => {
            (body, joins.iter().map(|it| (&it.result, &it.outside)).collect())
        }
        Statement::Fork { arms, result, .. } => (&arms[which].body, vec![(result, &arms[which].value)]),
        _ => return None,
    };
    let renames = renames.into_iter().map(|(old, new)| (old.name.clone(), new.clone())).collect();
    Some(Edit { statements: body.clone(), renames, ..Edit::default() })
}

/// Uses an operand in place of a result. A pointer is never better aligned than the one that it comes from.
fn bypass(statement: &Statement) -> Option<Edit> {
    let Statement::Instruction { result: Some(result), text, is_mask: false } = statement else { return None };
    let is_bypassable: bool = !result.r#type.is_pointer() || text.starts_with("getelementptr");
    let operand: &str = names_in(text).find(|name| text.contains(&format!("{} {name},", result.r#type)))?;
    is_bypassable.then(|| Edit { renames: vec![(result.name.clone(), operand.to_owned())], ..Edit::default() })
}

fn plain(statement: &Statement) -> Option<Edit> {
    let Statement::Instruction { result, text, is_mask } = statement.clone() else { return None };
    let mut edits = OPTIONAL_WORDS.into_iter().map(|word| (word, "")).chain([("i32 undef", "i32 0")]);
    let (old, new): (&str, &str) = edits.find(|(old, _)| text.contains(old))?;
    let statements: Vec<Statement> = vec![Statement::Instruction { result, text: text.replace(old, new), is_mask }];
    Some(Edit { statements, ..Edit::default() })
}
