-- Short messages. A post may give `time` as an epoch or as text, or leave it out.
create table if not exists weibo (
    id bigint generated always as identity primary key,
    uid bigint not null,
    content text not null,
    time timestamptz not null default now()
);
