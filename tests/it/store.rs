//! Runs one contract against both stores and the simulation's, and tests what only DynamoDB can get wrong.

mod contract;
mod dynamo;

use nitless_sqlite::Database;

macro_rules! on_every_store {
    ($($case:ident,)+) => {
        mod on_sqlite {$(
            #[tokio::test]
            async fn $case() {
                let folder = tempfile::tempdir().unwrap();
                let store = super::Database::open(&folder.path().join("db")).unwrap();
                super::contract::$case(&store).await;
            }
        )+}

        mod in_memory {$(
            #[tokio::test]
            async fn $case() {
                let store = nitless_tests::sim::MemoryStore::new(nitless_bot::Clock::default());
                super::contract::$case(&store).await;
            }
        )+}

        mod on_dynamodb {$(
            #[tokio::test]
            async fn $case() {
                let table = super::dynamo::Table::create(stringify!($case)).await;
                super::contract::$case(&table.store()).await;
            }
        )+}
    };
}

on_every_store! {
    an_item_reads_back_as_it_was_put,
    a_write_with_a_stale_condition_is_refused,
    a_failed_condition_undoes_the_whole_write,
    an_expired_item_is_absent_to_everything,
    a_query_takes_its_prefix_literally,
    a_query_reads_every_page,
    a_range_gives_live_items_from_any_start,
    due_items_come_longest_overdue_first,
    every_store_has_the_same_limits,
    exactly_one_of_several_racing_writers_wins,
    racing_increments_are_never_lost,
}
