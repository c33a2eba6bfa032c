-- Purser: tells users at the prompt when a job cannot be paid for.
-- Printed by `purser-slurm job-submit-lua`. It reads one local file, which the agent writes.
--
-- Slurm has not sized the job yet, so the cost here is the least that it can be. The prolog decides.

local BALANCES = "@BALANCES@"

local NO_VALUE_16, NO_VALUE_32, NO_VALUE_64 = 65534, 4294967294, 2 ^ 62
local FINE, SHORT, UNPAYABLE = 0, 1, 2

local cached_stamp, cached_sheet

-- Nil if the file is missing or stale. Other submissions wait, so it is parsed once a writing.
local function read_sheet()
    local file = io.open(BALANCES)
    if not file then return nil end
    local stamp = file:read("*l") or ""
    file:close()
    if os.time() > (tonumber(stamp:match("^%-%- expires (%d+)")) or 0) then return nil end
    if stamp ~= cached_stamp then
        local chunk = assert(loadfile(BALANCES, "t", {}))
        if setfenv then setfenv(chunk, {}) end
        cached_sheet, cached_stamp = chunk(), stamp
    end
    return cached_sheet
end

local function given(number, no_value)
    if number and number > 0 and number < no_value then return number end
end

-- Their number and their type, from such as "gres:gpu:2" or "gres/gpu:a100=2".
local function gpus_in(list)
    local count, kind = 0, nil
    for entry in (list or ""):lower():gmatch("[^,]+") do
        local rest = (entry:gsub("^gres[:/]", "") .. ":"):match("^gpu[:=](.*)")
        if rest then
            kind = count == 0 and not rest:match("^%d*:?$") and rest:match("^[^:=]+") or nil
            count = count + (tonumber(entry:match("[:=](%d+)$")) or 1)
        end
    end
    return count, kind
end

local function least_billing(job, weights)
    local nodes = given(job.min_nodes, NO_VALUE_32) or 1
    local tasks = given(job.num_tasks, NO_VALUE_32)
        or nodes * (given(job.ntasks_per_node, NO_VALUE_16) or 1)
    local cpus = math.max(
        tasks * (given(job.cpus_per_task, NO_VALUE_16) or 1), given(job.min_cpus, NO_VALUE_32) or 1)
    local mib = nodes * (given(job.min_mem_per_node, NO_VALUE_64) or 0)
        + cpus * (given(job.min_mem_per_cpu, NO_VALUE_64) or 0)
    local gpus, of_type = 0, 0
    for field, times in pairs({ tres_per_job = 1, tres_per_node = nodes, tres_per_task = tasks }) do
        local count, kind = gpus_in(job[field])
        gpus = math.max(gpus, count * times)
        of_type = math.max(of_type, count * times * (weights.gpu_types[kind] or weights.any_gpu_type))
    end
    local cpu, memory, node, gpu = cpus * weights.cpu, mib * weights.mib, nodes * weights.node, gpus * weights.gpu
    return math.floor(({
        sum = cpu + memory + node + gpu + of_type,
        max_tres = math.max(cpu, memory, node, gpu, of_type),
        max_tres_gres = math.max(cpu, memory, node) + (gpu + of_type),
    })[weights.rule])
end

-- From such as "1,4-20:2%3".
local function task_count(indices)
    local count = 0
    for part in (indices or ""):gsub("%%.*", ""):gmatch("[^,]+") do
        local first, last, step = part:match("(%d+)%-(%d+):?(%d*)")
        count = count + 1 + (first and math.floor((last - first) / (tonumber(step) or 1)) or 0)
    end
    return math.max(count, 1)
end

-- `purse` is an allocation, or a member's share of one.
local function judge_purse(purse, whose, cost, tasks)
    -- Running jobs give back what they do not use, so their holds do not rule a job out.
    if cost > purse.available + purse.held then
        return UNPAYABLE, ("%s has insufficient balance: %.0f < %.0f (SU-minutes). Ask for less "
            .. "time or fewer resources, or request more credit."):format(whose, purse.available, cost)
    end
    if cost * tasks + purse.queued > purse.available then
        return SHORT, ("%s may have insufficient balance when this job starts: it needs %.0f "
            .. "SU-minutes, queued jobs need %.0f, and %.0f are available.")
            :format(whose, cost * tasks, purse.queued, purse.available)
    end
    return FINE
end

local function judge_allocation(job, allocation, cost)
    local tasks = task_count(job.array_inx)
    local verdict, words = judge_purse(allocation, "Requested allocation", cost, tasks)
    local cap = next(allocation.caps) and allocation.caps[string.lower(job.user_name or "")]
    if cap then
        local cap_verdict, cap_words = judge_purse(cap, "Your share of the allocation", cost, tasks)
        if cap_verdict > verdict then return cap_verdict, cap_words end
    end
    return verdict, words
end

local function judge_partition(job, sheet, account, name)
    local partition = sheet.partitions[name]
    if not partition then return FINE end
    local asked = given(job.time_min, NO_VALUE_32) or given(job.time_limit, NO_VALUE_32)
    local minutes = asked or partition.default_minutes or partition.max_minutes or 1
    local qos_factor = sheet.qos_factors[job.qos or job.default_qos or "normal"] or 1000
    local cost = math.ceil(
        least_billing(job, partition.weights) * minutes * partition.factor * qos_factor / 1e6)
    if cost == 0 then return FINE end
    for _, allocation in ipairs(account.allocations) do
        if allocation.partitions[name] then
            local verdict, words = judge_allocation(job, allocation, cost)
            -- A QOS or an association can put a shorter limit in place of the partition's longest.
            if not (asked or partition.default_minutes) then verdict = math.min(verdict, SHORT) end
            return verdict, words
        end
    end
    return UNPAYABLE, "No current allocation covers this account and partition. "
        .. "Choose another with --account or --partition, or request an allocation."
end

-- Of several partitions, the most hopeful counts.
local function judge(job, sheet)
    local name = job.account or job.default_account
    if not name then return FINE end
    for reservation in (job.reservation or ""):gmatch("[^,]+") do
        if sheet.paid_reservations[reservation] then return FINE end
    end
    local account = sheet.accounts[name:lower()] or sheet.accounts[name]
        or { is_enforced = sheet.is_enforced, allocations = {} }
    if not account.is_enforced then return FINE end
    local best, best_words
    for partition in (job.partition or sheet.default_partition or ""):gmatch("[^,]+") do
        local verdict, words = judge_partition(job, sheet, account, partition)
        if not best or verdict < best then best, best_words = verdict, words end
    end
    return best or FINE, best_words
end

local function check(job)
    local sheet = read_sheet()
    if not sheet then return slurm.SUCCESS end
    local verdict, words = judge(job, sheet)
    if verdict == FINE then return slurm.SUCCESS end
    local refuses = verdict == UNPAYABLE and sheet.refuses
    slurm.log_user("%s", (refuses and "" or "Warning: ") .. words .. " " .. sheet.link)
    return refuses and slurm.ESLURM_ACCOUNTING_POLICY or slurm.SUCCESS
end

-- For a site's own script to call. A fault in here accepts the job.
function purser_check(job_desc)
    local succeeded, result = pcall(check, job_desc)
    if succeeded then return result end
    slurm.log_error("%s", "purser: " .. tostring(result))
    return slurm.SUCCESS
end

function slurm_job_submit(job_desc, part_list, submit_uid)
    return purser_check(job_desc)
end

function slurm_job_modify(job_desc, job_rec, part_list, modify_uid)
    return slurm.SUCCESS
end

return slurm.SUCCESS
