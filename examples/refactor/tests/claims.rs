//! The difference is found and made small, and the mended rewrite has none.

use refactor::{Tombstone, the_rewrite_answers_alike};
use seedbed::{Result, Sim, Status};

#[seedbed::test]
async fn the_mended_rewrite_answers_alike(sim: Sim) -> Result {
    the_rewrite_answers_alike(sim, Tombstone::NotText).await
}

#[test]
fn an_empty_value_is_gone_after_a_restart() {
    #[seedbed::claim]
    async fn the_first_rewrite_answers_alike(sim: Sim) -> Result {
        the_rewrite_answers_alike(sim, Tombstone::Empty).await
    }
    let folder = tempfile::tempdir().unwrap();
    let verdict = the_first_rewrite_answers_alike()
        .regressions(folder.path())
        .run();
    assert_eq!(verdict.status(), Status::Failed);
    for part in [
        r#"old answered Some("") and new answered None"#,
        "Restart",
        "to 3 operations",
    ] {
        assert!(
            verdict.to_string().contains(part),
            "no {part:?} in:\n{verdict}"
        );
    }
}
