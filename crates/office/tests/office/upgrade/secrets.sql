insert into users (name) values ('ada');
insert into api_tokens (user_id, name, hash, created_at)
select id, 'script', sha256('purser_old'), '2020-01-01' from users where name = 'ada';
insert into settings values ('desk_secret', 'hunter2'), ('mail', 'on');
insert into outbox (recipient, subject, body, link, created_at) values
    ('ada@example.org', 'Reset', 'Choose', '/welcome/hunter3', '2030-04-11'),
    ('ada@example.org', 'Ticket', 'Answer', '/tickets/1', '2030-04-11');
update outbox set conversation =
    '{"message_id": "hunter4", "references": [], "reply_to": "help+hunter5@hpc.test", "files": []}'
where subject = 'Ticket';
insert into sessions values ('a', 'signed_in', 'infinity'), ('b', 'flash', 'infinity');
