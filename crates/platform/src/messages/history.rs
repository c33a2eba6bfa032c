//! The history of a ticket, and the notices about it.

messages! {
    reopened() = "Reopened the ticket";
    waits_for_requester() = "Waits for an answer from the requester";
    resolved() = "Resolved the ticket";
    resolved_in_silence(days) = "Resolved after {days} without a reply";
    subject_changed(subject) = "Changed the subject from \"{subject}\"";
    shared() = "Shared it with the project";
    unshared() = "Stopped sharing it";
    copies_changed() = "Changed who is in copy";
    assigned(user) = "Assigned it to {user}";
    unassigned() = "Assigned it to nobody";
    assignee_left(user) = "Unassigned it, as {user} has left the help desk";
    triaged(changes) = "Set {changes}";
    new_priority(priority) = "the priority to {priority}";
    new_category(category) = "the category to {category}";
    new_cause(cause) = "the cause to {cause}";
    new_tags(tags) = "the tags to [{tags}]";
    filed(user) = "Filed it under the account of {user}";
    reader_removed(user) = "Took {user} off the ticket";
    merged(id, subject) = "Merged ticket {id}, \"{subject}\", into this one";
    merge_into_undone(id) = "Undid the merge into ticket {id}";
    merge_of_undone(id) = "Undid the merge of ticket {id}";
    split_to(id) = "Moved a part to ticket {id}";
    split_from(id) = "Split this from ticket {id}";
    target_missed() = "Missed its target";
    mail_refused(address) = "The mail server refused the letter to {address}";
    copies_unanswered(addresses) = "Had in copy, who get no answer: {addresses}";
    refund_made(amount, job, reason) = "Refunded {amount} for job {job}: {reason}";
    ticket(id, subject) = "Ticket {id}: {subject}";
    event_by(event, user) = "{event} ({user}).";
    wrote(user, body) = "{user} wrote:\n\n{body}";
    wrote_unconfirmed(user, body) = "{user} wrote, by mail that is not confirmed:\n\n{body}";
    question_received(id) = "The help desk has your question, as ticket {id}.";
    you_are_in_copy(question) = "You are now in copy of this ticket.\n\n{question}";
    you_are_assigned(question) = "This ticket is now assigned to you.\n\n{question}";
    note_added() = "A colleague has added an internal note.";
    mail_bounced() = "A letter has bounced, or has had an automatic reply.";
    is_nobodys(user) = "This ticket is nobody's now, as {user} has left the help desk.";
    has_missed_target() = "This ticket has missed its target.";
    warning(event) = "{event}.";
}
