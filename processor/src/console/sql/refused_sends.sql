-- Sends that failed and made no message: Meta's answer refused them, or a check of Bustia's did.
select error_code, min(reason) as reason, count(*) from bustia.send_rows
where due_at >= $since and state = 'failed' and wamid is null
group by error_code, case when error_code is null then reason end
