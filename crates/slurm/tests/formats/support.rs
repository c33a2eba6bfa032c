use purser_slurm::sacct::{Job, Options, ReadError, Reader};
use purser_slurm::{BadLine, Cause, FileError};

pub const NAME_LAST: &str = "JobID|User|Account|Partition|State|Start|Elapsed|AllocTRES|JobName";
pub const NAME_SECOND: &str = "JobID|JobName|User|Account|Partition|State|Start|Elapsed|AllocTRES";

/// A good row under `header`, whose columns are separated by `|`.
pub fn row(header: &str, id: u32, name: &str) -> String {
    let id = id.to_string();
    let values = header.split('|').map(|column| match column {
        "JobID" | "JobIDRaw" => &id,
        "JobName" => name,
        "User" => "ada",
        "Account" => "astro",
        "Partition" => "cpu",
        "State" => "COMPLETED",
        "Start" => "2025-03-03T08:00:00",
        "End" => "2025-03-03T08:10:00",
        "Elapsed" => "00:10:00",
        "ElapsedRaw" => "600",
        "AllocTRES" => "billing=128,cpu=64,mem=4G,node=1",
        _ => "",
    });
    values.collect::<Vec<_>>().join("|")
}

/// Jobs 1, 2, … with these names.
pub fn export(header: &str, names: &[&str]) -> String {
    let rows = names.iter().zip(1..).map(|(name, id)| row(header, id, name) + "\n");
    format!("{header}\n{}", rows.collect::<String>())
}

pub fn fixture(path: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/fixtures/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub jobs: Vec<Job>,
    pub bad: Vec<BadLine>,
    pub refusal: Option<FileError>,
}

impl Outcome {
    pub fn ids(&self) -> Vec<&str> {
        self.jobs.iter().map(|job| job.id.as_str()).collect()
    }

    pub fn bad_numbers(&self) -> Vec<u64> {
        self.bad.iter().map(|bad| bad.line).collect()
    }

    pub fn cause(&self) -> Option<Cause> {
        self.refusal.as_ref().map(|refusal| refusal.cause)
    }

    #[track_caller]
    pub fn clean(self) -> Vec<Job> {
        assert!(self.bad.is_empty() && self.refusal.is_none(), "{:?} {:?}", self.bad, self.refusal);
        self.jobs
    }
}

pub fn read(input: impl AsRef<[u8]>) -> Outcome {
    read_with(input, &Options::default())
}

pub fn with_format(format: &str) -> Options {
    Options { format: Some(format.replace('|', ",")), ..Options::default() }
}

pub fn read_with(input: impl AsRef<[u8]>, options: &Options) -> Outcome {
    let mut outcome = Outcome::default();
    match Reader::new(input.as_ref(), options) {
        Err(refusal) => outcome.refusal = Some(refusal),
        Ok(reader) => reader.for_each(|item| match item {
            Ok(job) => outcome.jobs.push(job),
            Err(ReadError::Line(bad)) => outcome.bad.push(bad),
            Err(ReadError::File(refusal)) => outcome.refusal = Some(refusal),
        }),
    }
    outcome
}

/// Whether a job has the values that `row` gives.
pub fn is_intact(job: &Job) -> bool {
    let payer = (job.user.as_deref(), job.account.as_deref(), job.partition.as_deref());
    payer == (Some("ada"), Some("astro"), Some("cpu"))
        && (job.billing, job.cpus, job.elapsed_seconds) == (128, 64, Some(600))
        && job.start.is_some_and(|start| start.timestamp() == 1_740_988_800)
}

pub fn names(jobs: &[Job]) -> Vec<&str> {
    jobs.iter().map(|job| job.name.as_deref().unwrap_or("")).collect()
}

pub fn without_lines(jobs: Vec<Job>) -> Vec<Job> {
    jobs.into_iter().map(|job| Job { line: 0, ..job }).collect()
}

pub fn text_fixture(path: &str) -> String {
    String::from_utf8(fixture(path)).unwrap()
}
