//! Resolves the numeric user ids that Slurm prints if it knows no name, as under `auth/slurm`.

use purser_domain::ClusterId;
use purser_platform::Result;
use purser_platform::bulk::column;
use sqlx::PgPool;

use super::report::RunReport;

/// Replaces a report's numeric user with the user already stored for its run. If the run is unknown
/// the number stays, since some centres' user names are numbers.
pub async fn name_known(db: &PgPool, cluster: ClusterId, reports: &mut [RunReport]) -> Result<()> {
    let is_numeric =
        |report: &&mut RunReport| report.user.bytes().all(|byte| byte.is_ascii_digit());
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
        &column(&numeric, |report| report.job),
        &column(&numeric, |report| report.started_at)
    );
    for row in known.fetch_all(db).await? {
        numeric[row.place as usize - 1].user = row.name;
    }
    Ok(())
}
