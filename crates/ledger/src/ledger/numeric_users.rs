//! Slurm prints a user id where the machine knows no name for it, as is usual under `auth/slurm`.

use purser_domain::ClusterId;
use purser_platform::Result;
use purser_platform::bulk::column;
use sqlx::PgPool;

use super::report::RunReport;

/// A report that has a number for its user takes the user that its run is known under. Any other
/// stays as it is, since some centres' user names are numbers.
pub async fn name_known(db: &PgPool, cluster: ClusterId, reports: &mut [RunReport]) -> Result<()> {
    let is_numeric = |it: &&mut RunReport| it.user.bytes().all(|byte| byte.is_ascii_digit());
    let mut numeric: Vec<&mut RunReport> = reports.iter_mut().filter(is_numeric).collect();
    if numeric.is_empty() {
        return Ok(());
    }
    let known = sqlx::query!(
        r#"select place as "place!", u.name
        from unnest($2::bigint[], $3::timestamptz[]) with ordinality k (job, start, place)
        join runs r on (job_id, cluster_id) = (k.job, $1) and (started_at = k.start or segments @>
            jsonb_build_array(jsonb_build_object('state', 'RESIZING', 'end', extract(epoch from k.start))))
        join users u on u.id = user_id"#,
        cluster.0,
        &column(&numeric, |it| it.job),
        &column(&numeric, |it| it.started_at)
    );
    for row in known.fetch_all(db).await? {
        numeric[row.place as usize - 1].user = row.name;
    }
    Ok(())
}
