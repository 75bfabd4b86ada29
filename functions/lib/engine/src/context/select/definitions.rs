//! Finds the definitions that the lines in focus use, and the definitions that contain those lines.

use std::collections::HashSet;

use nitless_syntax::{Definition, Kind};

use super::Search;
use super::page::{Excerpt, Rank, length};
use super::resolve::{Meaning, Target};
use super::touch::{SymbolUsage, Usage, Use};

/// How many overloads of one name are shown.
const MAX_OVERLOADS: usize = 4;
/// The most lines of a definition that is shown whole at each rank.
const BODIES: [(u32, Rank); 3] = [(20, Rank::ShortBody), (60, Rank::Body), (160, Rank::LongBody)];
/// The most lines of a definition around a change that is shown whole. Of a longer one, a margin around the change is
/// shown first.
const MAX_HOLDER_LINES: u32 = 80;
const HOLDER_MARGIN: u32 = 20;
const CONSTRUCTORS: [&str; 5] = ["constructor", "__init__", "__construct", "initialize", "new"];

impl Search<'_> {
    pub(super) async fn find_definitions(&mut self, touches: &[SymbolUsage]) {
        let mut uses = Vec::new();
        for touch in touches {
            uses.extend(
                touch.document.iter().flat_map(|file| touch.uses.iter().map(move |it| (file, it))),
            );
        }
        uses.sort_by_key(|(_, it)| it.usage);
        let mut offered = HashSet::new();
        for (document, Use { chain, line, usage, is_call, is_present, .. }) in uses {
            let meaning = match self.resolve(document, *line, chain, *is_call).await {
                // The change may have removed the import along with the use.
                Meaning::Unknown | Meaning::Library
                    if !is_present && !usage.is_bare && chain.receiver().is_none() =>
                {
                    self.infer_anywhere(document, chain).await
                }
                meaning => Some(meaning),
            };
            let Some(Meaning::Defined(targets)) = meaning else { continue };
            for target in targets.iter().take(MAX_OVERLOADS) {
                if offered
                    .insert((target.document.path.clone(), *target.definition.signature.start()))
                {
                    self.offer_definition(target, *usage);
                }
            }
        }
    }

    fn offer_definition(&mut self, Target { document, definition }: &Target, usage: Usage) {
        let (rank, least) = if usage.is_nearby {
            (Rank::Nearby, Rank::Nearby)
        } else {
            (Rank::Signature, Rank::ShortBody)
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
            it.kind == Kind::Scope && !it.bases.is_empty() && length(it) <= MAX_HOLDER_LINES
        };
        for block in document.outline().with_scopes(&definition.name).filter(extends_it) {
            self.offer(Rank::LongBody, Excerpt::of(document, block.lines.clone()));
        }
    }

    pub(super) fn find_surroundings(&mut self, touch: &SymbolUsage) {
        let Some(document) = &touch.document else { return };
        for run in &touch.runs {
            let Some(holder) = document.outline().around(*run.start()).next() else { continue };
            self.offer(Rank::Holder, Excerpt::of(document, holder.signature.clone()));
            if length(holder) <= MAX_HOLDER_LINES {
                self.offer(Rank::HolderBody, Excerpt::of(document, holder.lines.clone()));
            } else if holder.kind == Kind::Function {
                self.offer(Rank::HolderBody, Excerpt::around(document, run.clone(), HOLDER_MARGIN));
                self.offer(
                    Rank::LongBody,
                    Excerpt::around(document, run.clone(), 4 * HOLDER_MARGIN),
                );
            }
        }
    }
}
