//! The history of a reservation, and the notices about it.

messages! {
    slot(nodes, partition, time, repeat) = "{nodes} of {partition}, {time}{repeat}";
    repeated(every, times) = ", each {every}, {times} times";
    reservation_news(state, id, project) = "{state}: reservation {id} of {project}";
    requested(slot) = "Requested: {slot}";
    requested_at_short_notice(slot) = "Requested at short notice: {slot}";
    asks_for(user, slot, cost) = "{user} asks for {slot}. It would cost {cost}.";
    approved() = "Approved";
    approved_at_short_notice() = "Approved, with the notice waived";
    reserved(slot, cost, terms, remark) = "Reserved: {slot}. It holds {cost}.{terms}{remark}";
    free_to_cancel(time) = " Cancelling is free until {time}.";
    too_soon_to_cancel() = " It starts too soon to be cancelled for free.";
    closing_remark(user, note) = "\n\n{user}: {note}";
    declined() = "Declined";
    has_declined(user, slot, reason) = "{user} has declined {slot}: {reason}";
    proposed(slot) = "Proposed instead: {slot}";
    proposes(user, slot, cost, reason) =
        "{user} proposes {slot}, for {cost}: {reason}\n\nAccepting it books the nodes.";
    proposal_accepted() = "Accepted the other time, which approves it";
    has_accepted(user, slot) = "{user} has accepted {slot}.";
    proposal_turned_down() = "Turned the other time down";
    has_turned_down(user, slot, reason) = "{user} has turned down {slot}. {reason}";
    proposal_lapsed() = "The other time was not accepted in time";
    lapsed() = "Lapsed: its start came before a decision";
    was_not_decided(slot) = "{slot} was not decided before its start. Nothing is charged.";
    withdrawn() = "Withdrawn";
    cancelled(block) = "Cancelled{block}, free of charge";
    cancelled_at_a_charge(block, cost) = "Cancelled{block}, at a charge of {cost}";
    for_block(time) = " for {time}";
    was_cancelled(slot, change, user, reason) = "{slot}\n{change}, by {user}. {reason}";
    refunded(amount) = "Refunded {amount}";
    was_refunded(change, user, reason) = "{change}, by {user}: {reason}";
    not_granted(nodes, time, terms, problem) = "Slurm has granted none of {nodes} for {time}. {terms}{problem}";
    granted_in_part(granted, nodes, time, terms, problem) =
        "Slurm has granted {granted} of {nodes} for {time}. {terms}{problem}";
    keeps_trying() =
        "The portal keeps trying. Only nodes that are granted are charged, and cancelling is free meanwhile.";
    not_changed(nodes, time, problem) = "Slurm has {nodes} for {time}, but has refused a change.{problem}";
    slurm_says(problem) = "\n\nSlurm says: {problem}";
    granted_in_full(nodes, time) = "Slurm now has all of {nodes} for {time}.";
    starts_soon(partition, time, project, reservation, remark) =
        "Your nodes of {partition} are reserved for {time}. Jobs can be submitted now, with:\n\n#SBATCH --account={project}\n#SBATCH --partition={partition}\n#SBATCH --reservation={reservation}{remark}";
    each_day_has_a_name() = "\n\nEach day has a name of its own, which the reservation's page lists.";
    not_confirmed(slot) =
        "The cluster's agent has not confirmed {slot}. Until it does, nothing is reserved in Slurm and nothing is charged. An admin should check that `purser-slurm agent` is running.";
    opened_to_all() = "Opened to the whole project";
    limited(members) = "Limited to {members}";
    ended(cost) = "Ended, at a charge of {cost}";
}
