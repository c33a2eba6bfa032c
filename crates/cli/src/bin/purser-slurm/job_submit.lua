-- Purser: tells users at the prompt when a job cannot be paid for.
-- Printed by `purser-slurm job-submit-lua`. It reads one local file, which the agent writes.
--
-- Slurm has not sized the job yet, so the cost here is the least that it can be. The prolog decides.

local BALANCES = "@BALANCES@"

local NO_VALUE_16, NO_VALUE_32, NO_VALUE_64 = 65534, 4294967294, 2 ^ 62
local FINE, SHORT, UNPAYABLE = 0, 1, 2

-- @PRICE@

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

-- The least that it gets on so many nodes, by the names of AllocTRES.
local function least_size(job, nodes, weights)
    local tasks = given(job.num_tasks, NO_VALUE_32)
        or nodes * (given(job.ntasks_per_node, NO_VALUE_16) or 1)
    local cpus = math.max(
        tasks * (given(job.cpus_per_task, NO_VALUE_16) or 1), given(job.min_cpus, NO_VALUE_32) or 1)
    local mib = nodes * (given(job.min_mem_per_node, NO_VALUE_64) or 0)
        + cpus * (given(job.min_mem_per_cpu, NO_VALUE_64) or 0)
    local tres, gpus, of_type = { node = nodes, cpu = cpus, mem = mib }, 0, 0
    for field, times in pairs({ tres_per_job = 1, tres_per_node = nodes, tres_per_task = tasks }) do
        local count, kind = gpus_in(job[field])
        gpus = math.max(gpus, count * times)
        kind = kind or weights.only_gpu_type
        if kind then tres["gres/gpu:" .. kind] = math.max(tres["gres/gpu:" .. kind] or 0, count * times) end
        of_type = math.max(of_type, count * times * (weights.gpu_types[kind] or weights.any_gpu_type))
    end
    local cpu, memory, node, gpu = cpus * weights.cpu, mib * weights.mib, nodes * weights.node, gpus * weights.gpu
    tres["gres/gpu"], tres.billing = gpus, math.floor(({
        sum = cpu + memory + node + gpu + of_type,
        max_tres = math.max(cpu, memory, node, gpu, of_type),
        max_tres_gres = math.max(cpu, memory, node) + (gpu + of_type),
    })[weights.rule])
    return tres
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

local function amount_in(unit, amount)
    if not unit then return ("%.0f"):format(amount) end
    local places = #("%.0f"):format(unit.parts - 1)
    local text = ("%." .. places .. "f"):format(amount / unit.parts)
    return (text:gsub("0+$", ""):gsub("%.$", ""))
end

-- `purse` is an allocation, or a member's share of one. `unit` is nil for the built-in ones.
local function judge_purse(purse, whose, cost, tasks, unit)
    local label = unit and unit.label or "SU-minutes"
    -- Running jobs give back what they do not use, so their holds do not rule a job out.
    if cost > purse.available + purse.held then
        return UNPAYABLE, ("%s has insufficient balance: %s < %s (%s). Ask for less "
            .. "time or fewer resources, or request more credit.")
            :format(whose, amount_in(unit, purse.available), amount_in(unit, cost), label)
    end
    if cost * tasks + purse.queued > purse.available then
        return SHORT, ("%s may have insufficient balance when this job starts: it needs %s "
            .. "%s, queued jobs need %s, and %s are available."):format(whose, amount_in(unit, cost * tasks),
                label, amount_in(unit, purse.queued), amount_in(unit, purse.available))
    end
    return FINE
end

local function judge_allocation(job, allocation, cost, unit)
    local tasks = task_count(job.array_inx)
    local verdict, words = judge_purse(allocation, "Requested allocation", cost, tasks, unit)
    local cap = next(allocation.caps) and allocation.caps[string.lower(job.user_name or "")]
    if cap then
        local cap_verdict, cap_words = judge_purse(cap, "Your share of the allocation", cost, tasks, unit)
        if cap_verdict > verdict then return cap_verdict, cap_words end
    end
    return verdict, words
end

-- Those of the nearest account that has one for the job, in the order of their use.
local function allocations_for(account, placed, unit)
    local found, nearest = {}, nil
    for _, allocation in ipairs(account.is_enforced and account.allocations or {}) do
        if allocation.partitions[placed.partition] and allocation.unit == unit
            and (not allocation.qos or allocation.qos[placed.qos])
            and (not nearest or nearest == allocation.account) then
            found[#found + 1], nearest = allocation, allocation.account
        end
    end
    return found
end

local judge_size

-- `allocation` is nil where none covers the job, or none is needed.
local function judge_with(job, sheet, account, placed, allocation)
    local partition, rate = sheet.partitions[placed.partition], rate_of(sheet.rates, placed)
    local unit = rate.unit or partition.resource
    if allocation and allocation.closed_qos[placed.qos] then
        return UNPAYABLE, "This QOS is closed to the allocation at its present use. Choose another with --qos."
    end
    local low = allocation and allocation.low_qos
    if low and low ~= placed.qos and not (placed.is_lowered or allocation.open_qos[placed.qos]) then
        local lowered = setmetatable({ qos = low, is_lowered = true }, { __index = placed })
        local verdict, words = judge_size(job, sheet, account, lowered)
        return verdict, words, low
    end

    local asked = given(job.time_min, NO_VALUE_32) or given(job.time_limit, NO_VALUE_32)
    local minutes = asked or partition.default_minutes or partition.max_minutes or 1
    rate.factors[#rate.factors + 1] = allocation and allocation.surcharges[placed.qos]
    local named = sheet.units[unit]
    local cost = price_of(rate, placed.tres, minutes, named and named.parts or 60)
    if allocation and allocation.admits == "refuse" then cost = math.max(cost, 1) end
    if cost == 0 then return FINE end
    if not allocation and account.is_enforced then
        return UNPAYABLE, "No current allocation covers this account and partition. "
            .. "Choose another with --account or --partition, or request an allocation."
    end
    local verdict, words = FINE, nil
    if allocation then verdict, words = judge_allocation(job, allocation, cost, named) end
    -- A QOS or an association can put a shorter limit in place of the partition's longest.
    if not (asked or partition.default_minutes) then verdict = math.min(verdict, SHORT) end
    local left = (not allocation or allocation.is_billed) and account.left_under_limit[unit]
    -- Only a warning, since the job may start in the next month.
    if verdict == FINE and left and cost > left then
        return SHORT, "The project's monthly cost limit leaves too little for this job. Its lead can raise the limit."
    end
    return verdict, words
end

-- Gives the verdict, its words, and the QOS to which the ladder moves the job.
function judge_size(job, sheet, account, placed)
    local partition, rate = sheet.partitions[placed.partition], rate_of(sheet.rates, placed)
    if not (partition.confirmed or rate.unit and rate.per_hour) then return FINE end
    local allocations = allocations_for(account, placed, rate.unit or partition.resource)
    local best, best_words, best_qos
    for index = 1, math.max(#allocations, 1) do
        local verdict, words, qos = judge_with(job, sheet, account, placed, allocations[index])
        if not best or verdict < best or (verdict == best and best_qos and not qos) then
            best, best_words, best_qos = verdict, words, qos
        end
    end
    return best, best_words, best_qos
end

-- A job that may get more nodes may reach a cheaper rate with them.
local function node_counts(job, rows)
    local least = given(job.min_nodes, NO_VALUE_32) or 1
    local most = given(job.max_nodes, NO_VALUE_32) or given(job.num_tasks, NO_VALUE_32) or least
    local counts = { least }
    for _, row in ipairs(rows) do
        if row.from_nodes and row.from_nodes > least and row.from_nodes <= most then
            counts[#counts + 1] = row.from_nodes
        end
    end
    return counts
end

local function asked_qos(job)
    return (job.qos or job.default_qos or "normal"):lower()
end

-- Of several partitions, the most hopeful counts.
local function judge(job, sheet)
    local name = job.account or job.default_account
    if not name then return FINE end
    if sheet.wckey_accounts[name:lower()] then
        -- Without one, Slurm may yet fill in the user's default.
        name = job.wckey and job.wckey:gsub("^%*", "")
        if not name or not sheet.accounts[name:lower()] then return FINE end
    end
    for reservation in (job.reservation or ""):gmatch("[^,]+") do
        if sheet.paid_reservations[reservation] then return FINE end
    end
    local account = sheet.accounts[name:lower()] or sheet.accounts[name]
        or { is_enforced = sheet.is_enforced, allocations = {}, left_under_limit = {} }
    if not (account.is_enforced or next(account.left_under_limit)) then return FINE end
    local best, best_words, best_qos
    for partition in (job.partition or sheet.default_partition or ""):gmatch("[^,]+") do
        if not sheet.partitions[partition] then return FINE end
        for _, nodes in ipairs(node_counts(job, sheet.rates)) do
            local tres = least_size(job, nodes, sheet.partitions[partition].weights)
            local placed = { partition = partition, account = name:lower(), qos = asked_qos(job), tres = tres }
            local verdict, words, qos = judge_size(job, sheet, account, placed)
            if not best or verdict < best then best, best_words, best_qos = verdict, words, qos end
        end
    end
    return best or FINE, best_words, best_qos
end

-- The agent reads the comment, and moves the job back when credit returns.
local function lower(job, qos, link)
    local mark = ("[until credit returns, moved from QOS %s to %s]"):format(asked_qos(job), qos)
    job.admin_comment = job.admin_comment and job.admin_comment .. " " .. mark or mark
    job.qos = qos
    slurm.log_user("%s", ("The project has used so much of its award that this job runs under the "
        .. "QOS %s. It moves back if credit is added while it waits. %s"):format(qos, link))
end

local function check(job)
    local sheet = read_sheet()
    if not sheet then return slurm.SUCCESS end
    local verdict, words, qos = judge(job, sheet)
    local refuses = verdict == UNPAYABLE and sheet.refuses
    if qos and not refuses then lower(job, qos, sheet.link) end
    if verdict == FINE then return slurm.SUCCESS end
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
