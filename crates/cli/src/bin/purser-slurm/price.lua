-- The price of a job, in the same exact fractions as the ledger's. Lua's own numbers would round.

-- Whole numbers of any size are lists of digits in this base, the lowest first.
local BASE, MOST = 1e7, 1e15

local function big(number)
    local digits = {}
    while number >= 1 do
        local digit = number % BASE
        digits[#digits + 1], number = digit, (number - digit) / BASE
    end
    return digits
end

local function carried(digits)
    local index, carry = 1, 0
    while index <= #digits or carry > 0 do
        local value = (digits[index] or 0) + carry
        digits[index] = value % BASE
        index, carry = index + 1, (value - value % BASE) / BASE
    end
    return digits
end

local function product(a, b)
    local digits = {}
    for i = 1, #a do
        for j = 1, #b do digits[i + j - 1] = (digits[i + j - 1] or 0) + a[i] * b[j] end
        carried(digits)
    end
    return digits
end

local function total(a, b)
    local digits = {}
    for i = 1, math.max(#a, #b) do digits[i] = (a[i] or 0) + (b[i] or 0) end
    return carried(digits)
end

local function is_less(a, b)
    for i = math.max(#a, #b), 1, -1 do
        if (a[i] or 0) ~= (b[i] or 0) then return (a[i] or 0) < (b[i] or 0) end
    end
    return false
end

-- A fraction is a pair of them.
local function fraction(above, below) return { big(above), big(below or 1) } end
local function scaled(x, above, below) return { product(x[1], big(above)), product(x[2], big(below)) } end

local function rounded(x, direction)
    local low, high = 0, MOST
    while low < high do
        local middle = math.floor((low + high) / 2)
        if is_less(product(x[2], big(middle)), x[1]) then low = middle + 1 else high = middle end
    end
    return (direction == "down" and is_less(x[1], product(x[2], big(low)))) and low - 1 or low
end

-- Applies each row that matches, in order. Later keys replace earlier ones, but factors multiply.
local function rate_of(rows, job)
    local rate = { factors = {} }
    for _, row in ipairs(rows) do
        if (not row.partition or row.partition[job.partition]) and (not row.qos or row.qos[job.qos])
            and (not row.account or row.account[job.account]) and (row.from_nodes or 0) <= job.tres.node
        then
            for key, value in pairs(row.sets) do rate[key] = value end
            rate.factors[#rate.factors + 1] = row.factor
        end
    end
    return rate
end

-- In the ledger's integers, of which `parts` make a unit. Memory is in MiB.
local function price_of(rate, tres, minutes, parts)
    local size = fraction(0)
    for name, weight in pairs(rate.per_hour or { billing = { 1, 1 } }) do
        local part = scaled(fraction(tres[name] or 0, name == "mem" and 1024 or 1), weight[1], weight[2])
        local old, new = product(size[1], part[2]), product(part[1], size[2])
        if rate.combine ~= "max" then
            size = { total(old, new), product(size[2], part[2]) }
        elseif is_less(old, new) then
            size = part
        end
    end
    if rate.round and rate.round ~= "never" then size = fraction(rounded(size, rate.round)) end
    for _, factor in ipairs(rate.factors) do size = scaled(size, factor[1], factor[2]) end
    return rounded(scaled(scaled(size, math.max(minutes, rate.minimum_minutes or 0), 60), parts, 1), "up")
end
