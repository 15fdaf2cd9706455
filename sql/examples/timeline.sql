-- Weibo posts fan out to their authors' followers, and a callback records the end of an import.
create table follows (author bigint, follower bigint, primary key (author, follower));
create table posts (id bigint generated always as identity primary key, uid bigint not null, content text not null);
create table timeline (uid bigint, post bigint references posts, primary key (uid, post));
create table imports (group_id uuid primary key, status text not null, ended_at timestamptz not null default now());

insert into follows values (1, 2), (1, 3), (2, 3);

-- The queue `posts` calls this for each row. The fan-out is a job of its own, in the same group.
create function publish(message jsonb) returns void language plpgsql as $$
declare
    post bigint;
begin
    if coalesce(message ->> 'content', '') = '' then
        perform weir.fail('a post needs content');
    end if;
    insert into posts (uid, content) values ((message ->> 'uid')::bigint, message ->> 'content') returning id into post;
    perform weir.enqueue('fan_out', jsonb_build_object('post', post));
end $$;

create function fan_out(task jsonb) returns void language plpgsql as $$
declare
    reached bigint;
begin
    insert into timeline
    select f.follower, p.id from posts p join follows f on f.author = p.uid where p.id = (task ->> 'post')::bigint;
    get diagnostics reached = row_count;
    raise notice 'timelines reached: %', reached;
end $$;

create function import_ended(rows jsonb, info jsonb) returns boolean language sql as $$
    insert into imports (group_id, status) values ((info ->> 'group')::uuid, info ->> 'status') returning false
$$;
