//! Writes new entries and evidence into the file of a list.

use std::path::Path;

use toml_edit::{Array, ArrayOfTables, DocumentMut, Item, Table, Value, value};

use super::{FORMAT, Known, KnownFinding};
use crate::StoreError;
use crate::store::{read_text, replace_file};

impl Known {
    /// Writes what this list adds to `old`, which is the one in the file. The file keeps its comments and links.
    pub fn save_changes(&self, old: &Self, path: &Path) -> Result<(), StoreError> {
        let text = if path.exists() { read_text(path)? } else { String::new() };
        let mut document: DocumentMut = text.parse().map_err(|error| StoreError::reading(path, error))?;
        let decor = document.get("format").and_then(Item::as_value).map(|old| old.decor().clone());
        let mut format = Value::from(i64::from(FORMAT));
        *format.decor_mut() = decor.unwrap_or_default();
        document["format"] = Item::Value(format);
        let item = document.entry("finding").or_insert(Item::ArrayOfTables(ArrayOfTables::new()));
        let mut tables = std::mem::take(item).into_array_of_tables().unwrap_or_default();
        for known in &self.findings[old.findings.len()..] {
            let keys = [("id", &known.id), ("pass", &known.pass), ("cause", &known.cause), ("link", &known.link)];
            tables.push(Table::from_iter(keys));
        }
        for (position, (table, known)) in tables.iter_mut().zip(&self.findings).enumerate() {
            if old.findings.get(position) != Some(known) {
                known.write_evidence(table);
            }
        }
        *item = Item::ArrayOfTables(tables);
        replace_file(path, &document.to_string())
    }
}

impl KnownFinding {
    fn write_evidence(&self, table: &mut Table) {
        if !self.functions.is_empty() {
            table["functions"] = one_a_line(&self.functions);
        }
        if let Some(trigger) = &self.trigger {
            let mut keys =
                Table::from_iter([("needs", one_a_line(&trigger.needs)), ("longest", value(trigger.longest as i64))]);
            keys.set_dotted(true);
            table["trigger"] = Item::Table(keys);
        }
        let Some(examples) =
            table.entry("example").or_insert(Item::ArrayOfTables(ArrayOfTables::new())).as_array_of_tables_mut()
        else {
            return;
        };
        for example in self.examples.iter().skip(examples.len()) {
            let mut keys = Table::from_iter([("before", &example.before)]);
            keys.extend((!example.after.is_empty()).then_some(("after", &example.after)));
            keys.extend(example.reference.then_some(("reference", true)));
            examples.push(keys);
        }
    }
}

fn one_a_line<'a>(words: impl IntoIterator<Item = &'a String>) -> Item {
    let mut array = Array::new();
    for each in words {
        array.push_formatted(Value::from(each).decorated("\n    ", ""));
        array.set_trailing_comma(true);
        array.set_trailing("\n");
    }
    value(array)
}
