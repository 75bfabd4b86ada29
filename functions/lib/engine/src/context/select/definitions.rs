//! Finds the definitions that the lines in focus use, and the definitions that contain those lines.

use std::collections::HashSet;

use nitless_syntax::{Definition, Kind};

use super::Search;
use super::excerpts::{Excerpt, Rank, length};
use super::resolve::{Meaning, Target};
use super::usage::{SymbolUsage, Use, UseKind, UsePlace};

/// The most overloads of one function that a prompt shows.
const MAX_OVERLOADS: usize = 4;
/// Pairs of a length in lines and a priority. A whole definition is offered for a prompt with the priority of the first
/// length that it does not exceed.
const BODIES: [(u32, Rank); 3] = [(20, Rank::ShortBody), (60, Rank::Body), (160, Rank::LongBody)];
/// The definition that contains a change is shown whole up to this many lines. Of a longer one, the lines near the
/// change have priority.
const MAX_ENCLOSING_LINES: u32 = 80;
const ENCLOSING_MARGIN: u32 = 20;
const CONSTRUCTORS: [&str; 5] = ["constructor", "__init__", "__construct", "initialize", "new"];

impl Search<'_> {
    pub(super) async fn find_definitions(&mut self, usages: &[SymbolUsage]) {
        let mut uses = Vec::new();
        for usage in usages {
            let Some(document) = &usage.document else { continue };
            uses.extend(usage.uses.iter().map(|it| (document, it)));
        }
        uses.sort_by_key(|(_, it)| it.kind);
        let mut offered = HashSet::new();
        for (document, Use { chain, line, kind, is_call, is_present, .. }) in uses {
            let meaning = match self.resolve(document, *line, chain, *is_call).await {
                // The change may have removed the import along with the use.
                Meaning::Unknown | Meaning::Library
                    if !is_present && !kind.is_bare && chain.receiver().is_none() =>
                {
                    self.infer_anywhere(document, chain).await
                }
                meaning => Some(meaning),
            };
            let Some(Meaning::Defined(targets)) = meaning else { continue };
            for target in targets.iter().take(MAX_OVERLOADS) {
                let place = (target.document.path.clone(), *target.definition.signature.start());
                if offered.insert(place) {
                    self.offer_definition(target, *kind);
                }
            }
        }
    }

    fn offer_definition(&mut self, Target { document, definition }: &Target, kind: UseKind) {
        let (rank, least) = match kind.place {
            UsePlace::Changed => (Rank::Signature, Rank::ShortBody),
            UsePlace::Moved => (Rank::MovedSignature, Rank::NearbyBody),
            UsePlace::Nearby => (Rank::NearbySignature, Rank::NearbyBody),
        };
        self.offer(rank, Excerpt::of(document, definition.signature.clone()));
        if let Some((_, body)) = BODIES.iter().find(|(lines, _)| length(definition) <= *lines) {
            self.offer(least.max(*body), Excerpt::of(document, definition.lines.clone()));
        }
        // For a long definition, its comments and its constructors replace the body.
        let preface = *definition.lines.start()..=*definition.signature.end();
        self.offer(least.max(Rank::Body), Excerpt::of(document, preface));
        let names = CONSTRUCTORS.into_iter().chain([definition.name.as_str()]);
        let constructors = names.flat_map(|name| document.outline().named(name));
        for constructor in constructors.filter(|it| it.owner.as_ref() == Some(&definition.name)) {
            self.offer(least.max(Rank::Body), Excerpt::of(document, constructor.signature.clone()));
        }
        // Operators and conversions call the methods of an `impl … for` without naming them.
        let extends_it = |it: &&Definition| {
            it.kind == Kind::Scope && !it.bases.is_empty() && length(it) <= MAX_ENCLOSING_LINES
        };
        for block in document.outline().with_scopes(&definition.name).filter(extends_it) {
            self.offer(Rank::LongBody, Excerpt::of(document, block.lines.clone()));
        }
    }

    pub(super) fn find_surroundings(&mut self, usage: &SymbolUsage) {
        let Some(document) = &usage.document else { return };
        for run in &usage.runs {
            let Some(enclosing) = document.outline().around(*run.start()).next() else { continue };
            self.offer(Rank::Enclosing, Excerpt::of(document, enclosing.signature.clone()));
            if length(enclosing) <= MAX_ENCLOSING_LINES {
                self.offer(Rank::EnclosingBody, Excerpt::of(document, enclosing.lines.clone()));
            } else if enclosing.kind == Kind::Function {
                let with_margin = |margin| Excerpt::around(document, run.clone(), margin);
                self.offer(Rank::EnclosingBody, with_margin(ENCLOSING_MARGIN));
                self.offer(Rank::LongBody, with_margin(4 * ENCLOSING_MARGIN));
            }
        }
    }
}
