BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('2');
CREATE TABLE audit (
	id INTEGER NOT NULL, 
	command_id TEXT NOT NULL, 
	customer TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	step TEXT NOT NULL, 
	detail TEXT NOT NULL, 
	ms DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "audit" VALUES(1,'chat-kkbqadadpcpmgnnpnpjcfggqqbkhdssc','customer-1',1.79854178150632286071e+09,'intent','request; a request to open stands',NULL);
INSERT INTO "audit" VALUES(2,'chat-kkbqadadpcpmgnnpnpjcfggqqbkhdssc','customer-1',1.79854178151011705397e+09,'proposal','no call (32 characters of text)',0.6);
INSERT INTO "audit" VALUES(3,'chat-kkbqadadpcpmgnnpnpjcfggqqbkhdssc','customer-1',1.79854178151213049893e+09,'checks','refused: number_missing',NULL);
INSERT INTO "audit" VALUES(4,'chat-kkbqadadpcpmgnnpnpjcfggqqbkhdssc','customer-1',1.7985417815145990849e+09,'reply','请发送您预约时使用的手机号。',NULL);
INSERT INTO "audit" VALUES(5,'chat-sjqespdbepnhkcqdbkqfkggapabbscjk','customer-1',1.79854178152791452406e+09,'intent','other; a request to open stands',NULL);
INSERT INTO "audit" VALUES(6,'chat-sjqespdbepnhkcqdbkqfkggapabbscjk','customer-1',1.79854178152912616726e+09,'proposal','openDoor({"tel": "138****0001"})',0.3);
INSERT INTO "audit" VALUES(7,'chat-sjqespdbepnhkcqdbkqfkggapabbscjk','customer-1',1.79854178153335881231e+09,'checks','signed in, booked now at west, agreed',3.1);
INSERT INTO "audit" VALUES(8,'chat-sjqespdbepnhkcqdbkqfkggapabbscjk','customer-1',1.79854178153706026075e+09,'command','stored, to open store-17/locker-12',2.3);
INSERT INTO "audit" VALUES(9,'chat-sjqespdbepnhkcqdbkqfkggapabbscjk','customer-1',1.79854178180820870394e+09,'readback','confirmed: lock',270.3);
INSERT INTO "audit" VALUES(10,'chat-sjqespdbepnhkcqdbkqfkggapabbscjk','customer-1',1.79854178181285667423e+09,'reply','Locker 12: 门已打开，请现在推门进入，几秒后会重新上锁。',NULL);
INSERT INTO "audit" VALUES(11,'chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','customer-2',1.79854178183146357541e+09,'intent','request; a request to open stands',NULL);
INSERT INTO "audit" VALUES(12,'chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','customer-2',1.7985417818329820633e+09,'proposal','openDoor({"tel": "138****0002"})',0.6);
INSERT INTO "audit" VALUES(13,'chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','customer-2',1.79854178183541655536e+09,'checks','signed in, booked now at west, agreed',1.3);
INSERT INTO "audit" VALUES(14,'chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','customer-2',1.79854178183761692047e+09,'command','stored, to open store-17/front',1.4);
INSERT INTO "audit" VALUES(15,'chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','customer-2',1.79854178387082338334e+09,'readback','failed: lock_did_not_release',2032.4);
INSERT INTO "audit" VALUES(16,'chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','customer-2',1.79854178389960455896e+09,'reply','Opening failed: the lock did not release. Take your weight off the door and write "open the door" to retry, or contact the store''s staff (****).',NULL);
INSERT INTO "audit" VALUES(17,'chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',1.79854178726907706258e+09,'intent','request; a request to open stands',NULL);
INSERT INTO "audit" VALUES(18,'chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',1.79854178727492737769e+09,'proposal','openDoor({"tel": "138****0002"})',0.5);
INSERT INTO "audit" VALUES(19,'chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',1.79854178728194212914e+09,'checks','signed in, booked now at west, agreed',3.6);
INSERT INTO "audit" VALUES(20,'chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',1.79854178878670978541e+09,'pass','for store-17/front, until 2026-12-29 20:56',2.1);
INSERT INTO "audit" VALUES(21,'chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',1.79854178879871034624e+09,'checks','refused: not_connected',1520.4);
INSERT INTO "audit" VALUES(22,'chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',1.79854178888901925087e+09,'reply','I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (****).
You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.',NULL);
INSERT INTO "audit" VALUES(23,'chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',1.79854179655612874027e+09,'pass','its booking is gone, so it is being revoked',NULL);
INSERT INTO "audit" VALUES(24,'chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',1.79854179659706401826e+09,'pass','revoked: the store has confirmed it',NULL);
INSERT INTO "audit" VALUES(25,'chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1',1.79854183417312073712e+09,'intent','request; a request to open stands',NULL);
INSERT INTO "audit" VALUES(26,'chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1',1.79854183418111133576e+09,'proposal','openDoor({"tel": "138****0001"})',1.9);
INSERT INTO "audit" VALUES(27,'chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1',1.79854183419133806234e+09,'checks','signed in, booked now at west, agreed',2.7);
INSERT INTO "audit" VALUES(28,'chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1',1.79854183419925045964e+09,'command','stored, to open store-17/front',4.1);
INSERT INTO "audit" VALUES(29,'chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1',1.79854185019661092764e+09,'readback','unknown: no_answer',15995.1);
INSERT INTO "audit" VALUES(30,'chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1',1.79854185020868682868e+09,'pass','for store-17/front, until 2026-12-29 20:57',7.1);
INSERT INTO "audit" VALUES(31,'chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1',1.79854185034651565546e+09,'reply','大门: 开门结果未确认：无法确认门锁是否动作。如果您还在门外，请发送“开门”重试，或联系门店工作人员 (****)。
您可以改用这个通行码：请把二维码对准门口的扫码器。有效期至 20:57。',NULL);
INSERT INTO "audit" VALUES(32,'chat-grnphfsqnkecdprgfkcejggchppgchha','customer-2',1.79854185095541334151e+09,'intent','request; a request to open stands',NULL);
INSERT INTO "audit" VALUES(33,'chat-grnphfsqnkecdprgfkcejggchppgchha','customer-2',1.79854185096458458895e+09,'proposal','openDoor({"tel": "138****0002"})',0.5);
INSERT INTO "audit" VALUES(34,'chat-grnphfsqnkecdprgfkcejggchppgchha','customer-2',1.79854185097689461703e+09,'checks','signed in, booked now at west, agreed',4.8);
INSERT INTO "audit" VALUES(35,'chat-grnphfsqnkecdprgfkcejggchppgchha','customer-2',1.79854185249089074138e+09,'pass','for store-17/front, until 2026-12-29 20:57',2.7);
INSERT INTO "audit" VALUES(36,'chat-grnphfsqnkecdprgfkcejggchppgchha','customer-2',1.79854185250923347474e+09,'checks','refused: not_connected',1537.1);
INSERT INTO "audit" VALUES(37,'chat-grnphfsqnkecdprgfkcejggchppgchha','customer-2',1.79854185261469173427e+09,'reply','I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (****).
You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.',NULL);
INSERT INTO "audit" VALUES(38,'chat-grnphfsqnkecdprgfkcejggchppgchha','customer-2',1.7985418567196135521e+09,'pass','its booking is gone, so it is being revoked',NULL);
CREATE TABLE bookings (
	id TEXT NOT NULL, 
	customer TEXT NOT NULL, 
	store TEXT NOT NULL, 
	seat INTEGER NOT NULL, 
	starts_at DOUBLE NOT NULL, 
	ends_at DOUBLE NOT NULL, doors JSON, 
	PRIMARY KEY (id), 
	FOREIGN KEY(customer) REFERENCES customers (id), 
	FOREIGN KEY(store) REFERENCES stores (id)
);
INSERT INTO "bookings" VALUES('d1621467-3902-452a-8dc2-b7c421dab46b','customer-1','west',1,1.79854176317200303075e+09,1.83016416317200303082e+09,'[{"id": "front", "name": "", "aliases": []}, {"id": "locker-12", "name": "Locker 12", "aliases": ["12\u53f7\u67dc"]}]');
INSERT INTO "bookings" VALUES('86556e81-4b17-4a52-a61e-65d136923e8f','customer-1','west',1,4070912400.0,4102534800.0,NULL);
INSERT INTO "bookings" VALUES('2de85f37-76ca-462f-9cbf-0960e513b67e','customer-2','west',2,1.79854186001825809481e+09,1.8301642600182580948e+09,NULL);
CREATE TABLE customers (
	id TEXT NOT NULL, 
	phone TEXT NOT NULL, 
	PRIMARY KEY (id), 
	CONSTRAINT customers_phone UNIQUE (phone)
);
INSERT INTO "customers" VALUES('customer-1','13800000001');
INSERT INTO "customers" VALUES('customer-2','13800000002');
CREATE TABLE openings (
	command_id TEXT NOT NULL, 
	request TEXT NOT NULL, 
	customer TEXT NOT NULL, 
	gateway TEXT NOT NULL, 
	door TEXT NOT NULL, 
	sub TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	claims JSON, 
	PRIMARY KEY (command_id), 
	CONSTRAINT openings_request UNIQUE (request)
);
INSERT INTO "openings" VALUES('chat-sjqespdbepnhkcqdbkqfkggapabbscjk','chat-kkbqadadpcpmgnnpnpjcfggqqbkhdssc','customer-1','store-17','locker-12','rsgkndhsccrgdkakhhndkfjgnbkqpfrf.efbmsngq',1.79854178153465771674e+09,1798541791.535,'{"iss": "store-17", "iat": 1798541781.805, "command_id": "chat-sjqespdbepnhkcqdbkqfkggapabbscjk", "action": "open", "door": "locker-12", "sub": "rsgkndhsccrgdkakhhndkfjgnbkqpfrf.efbmsngq", "outcome": "confirmed", "evidence": "lock", "timings_ms": {"verify": 0.27, "commit": 1.08, "write": 260.85, "readback": 4.62, "total": 266.84}, "epoch": "0b7448ce3ef9f470", "seq": 12}');
INSERT INTO "openings" VALUES('chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','customer-2','store-17','front','rnesdshaberkdhacrmesqranrmanssnp.dmnfjhfa',1.79854178183607459071e+09,1798541791.836,'{"iss": "store-17", "iat": 1798541783.852, "command_id": "chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb", "action": "open", "door": "front", "sub": "rnesdshaberkdhacrmesqranrmanssnp.dmnfjhfa", "outcome": "failed", "reason": "lock_did_not_release", "detail": "the lock sensor read locked throughout the pulse", "timings_ms": {"verify": 0.25, "commit": 6.45, "write": 0.54, "readback": 2003.66, "total": 2010.91}, "epoch": "0b7448ce3ef9f470", "seq": 13}');
INSERT INTO "openings" VALUES('chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1','store-17','front','rsgkndhsccrgdkakhhndkfjgnbkqpfrf.fbeghpbd',1.79854183419486594202e+09,1798541844.195,NULL);
CREATE TABLE passes (
	command_id TEXT NOT NULL, 
	credential TEXT NOT NULL, 
	customer TEXT NOT NULL, 
	booking TEXT NOT NULL, 
	gateway TEXT NOT NULL, 
	door TEXT NOT NULL, 
	valid_until DOUBLE NOT NULL, 
	token TEXT NOT NULL, 
	offer TEXT NOT NULL, 
	state TEXT NOT NULL, 
	PRIMARY KEY (command_id)
);
INSERT INTO "passes" VALUES('chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','e646f457b33fe3115afa','customer-2','39ce1f34-97c0-4a4c-b009-c3293cfffb02','store-17','front',1798548988.0,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImFzc2lzdGFudC00NjBiOGU1NyIsInR5cCI6ImRvb3ItcGFzcytqd3QifQ.eyJqdGkiOiJlNjQ2ZjQ1N2IzM2ZlMzExNWFmYSIsImF1ZCI6InN0b3JlLTE3IiwiZG9vciI6ImZyb250Iiwic3ViIjoicm5lc2RzaGFiZXJrZGhhY3JtZXNxcmFucm1hbnNzbnAiLCJpYXQiOjE3OTg1NDE3ODgsIm5iZiI6MTc5ODU0MTc4OCwiZXhwIjoxNzk4NTQ4OTg4fQ.OLlp_6Pi9OgETjp8d24CBqJ3BHc_B8T8EtaZgtCKDERUCpZbw8BFJULMvF7inSy6Rcm-UyKUayT6nNPZXorAbQ','You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.','revoked');
INSERT INTO "passes" VALUES('chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','3c6ee5137676876443cd','customer-1','d1621467-3902-452a-8dc2-b7c421dab46b','store-17','front',1798549050.0,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImFzc2lzdGFudC00NjBiOGU1NyIsInR5cCI6ImRvb3ItcGFzcytqd3QifQ.eyJqdGkiOiIzYzZlZTUxMzc2NzY4NzY0NDNjZCIsImF1ZCI6InN0b3JlLTE3IiwiZG9vciI6ImZyb250Iiwic3ViIjoicnNna25kaHNjY3JnZGtha2hobmRrZmpnbmJrcXBmcmYiLCJpYXQiOjE3OTg1NDE4NTAsIm5iZiI6MTc5ODU0MTg1MCwiZXhwIjoxNzk4NTQ5MDUwfQ.6kprY-_zEZU_bI9lek-RbbfCmlEo7psK9FDI-7zEwALvCcFiso6DWcVeejF_-Q2PEzSZ3yYSzqzwTCgfODzORA','您可以改用这个通行码：请把二维码对准门口的扫码器。有效期至 20:57。','issued');
INSERT INTO "passes" VALUES('chat-grnphfsqnkecdprgfkcejggchppgchha','b448cd614b4a4c4ad653','customer-2','1b34a347-f481-4c69-8a86-a4c0c3bf9457','store-17','front',1798549052.0,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImFzc2lzdGFudC00NjBiOGU1NyIsInR5cCI6ImRvb3ItcGFzcytqd3QifQ.eyJqdGkiOiJiNDQ4Y2Q2MTRiNGE0YzRhZDY1MyIsImF1ZCI6InN0b3JlLTE3IiwiZG9vciI6ImZyb250Iiwic3ViIjoicm5lc2RzaGFiZXJrZGhhY3JtZXNxcmFucm1hbnNzbnAiLCJpYXQiOjE3OTg1NDE4NTIsIm5iZiI6MTc5ODU0MTg1MiwiZXhwIjoxNzk4NTQ5MDUyfQ.lybOA9pcAkmaBOVU1MHgxBp65xMM15PrAWL6iD2h5CaWmkil2zoBPmmMpR96n5YGuO6YNe-tkQn6CFBB-DKBvA','You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.','revoking');
CREATE TABLE stores (
	id TEXT NOT NULL, 
	name TEXT NOT NULL, 
	gateway TEXT NOT NULL, 
	door TEXT NOT NULL, 
	time_zone TEXT NOT NULL, 
	seats INTEGER NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "stores" VALUES('west','West Street','store-17','front','Asia/Shanghai',20);
CREATE TABLE turns (
	command_id TEXT NOT NULL, 
	customer TEXT NOT NULL, 
	position INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	text TEXT NOT NULL, 
	leased_until DOUBLE NOT NULL, 
	reply TEXT, 
	memory JSON, 
	PRIMARY KEY (command_id), 
	CONSTRAINT turns_in_order UNIQUE (customer, position)
);
INSERT INTO "turns" VALUES('chat-kkbqadadpcpmgnnpnpjcfggqqbkhdssc','customer-1',1,1.79854178148246979717e+09,'帮我开一下12号柜',0.0,'请发送您预约时使用的手机号。','{"language": "zh", "request": "chat-kkbqadadpcpmgnnpnpjcfggqqbkhdssc", "door": "locker-12", "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": false, "door_pending": true, "buttons": [], "answered_at": 1798541781.5132957, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"\u8bf7\u53d1\u9001\u60a8\u9884\u7ea6\u65f6\u4f7f\u7528\u7684\u624b\u673a\u53f7\u3002\"}"}]}');
INSERT INTO "turns" VALUES('chat-sjqespdbepnhkcqdbkqfkggapabbscjk','customer-1',2,1.79854178152260446542e+09,'13800000001',0.0,'Locker 12: 门已打开，请现在推门进入，几秒后会重新上锁。','{"language": "zh", "request": null, "door": "locker-12", "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": false, "door_pending": false, "buttons": [], "answered_at": 1798541781.8126767, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000001\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_240618eab083ba42\", \"name\": \"openDoor\", \"result\": {\"status\": \"confirmed\", \"reason\": \"lock\", \"message\": \"Locker 12: \u95e8\u5df2\u6253\u5f00\uff0c\u8bf7\u73b0\u5728\u63a8\u95e8\u8fdb\u5165\uff0c\u51e0\u79d2\u540e\u4f1a\u91cd\u65b0\u4e0a\u9501\u3002\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"Locker 12: \u95e8\u5df2\u6253\u5f00\uff0c\u8bf7\u73b0\u5728\u63a8\u95e8\u8fdb\u5165\uff0c\u51e0\u79d2\u540e\u4f1a\u91cd\u65b0\u4e0a\u9501\u3002\"}"}]}');
INSERT INTO "turns" VALUES('chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','customer-2',1,1.79854178182630085941e+09,'Please open the door, 13800000002',0.0,'Opening failed: the lock did not release. Take your weight off the door and write "open the door" to retry, or contact the store''s staff (400-000-0000).','{"language": "en", "request": null, "door": null, "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": true, "door_pending": true, "buttons": [{"label": "Open the door", "text": "[Open the door]"}], "answered_at": 1798541783.898436, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000002\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_308f1a3c551b0aa6\", \"name\": \"openDoor\", \"result\": {\"status\": \"failed\", \"reason\": \"lock_did_not_release\", \"message\": \"Opening failed: the lock did not release. Take your weight off the door and write \\\"open the door\\\" to retry, or contact the store''s staff (400-000-0000).\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"Opening failed: the lock did not release. Take your weight off the door and write \\\"open the door\\\" to retry, or contact the store''s staff (400-000-0000).\"}"}]}');
INSERT INTO "turns" VALUES('chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd','customer-2',2,1.79854178724891066547e+09,'Please open the door, 13800000002',0.0,'I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).
You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.','{"language": "en", "request": "chat-dhrssmrbdmmjgemdkhjrqgjernhcgdcd", "door": null, "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": true, "door_pending": true, "buttons": [{"label": "Open the door", "text": "[Open the door]"}], "answered_at": 1798541788.8055508, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000002\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_f06760043892ba6d\", \"name\": \"openDoor\", \"result\": {\"status\": \"refused\", \"reason\": \"not_connected\", \"message\": \"I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).\\nYou can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).\\nYou can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:56.\"}"}]}');
INSERT INTO "turns" VALUES('chat-dqkkmnshpnsrsgsagecgbbffsjdnshca','customer-1',3,1.79854183412415027619e+09,'帮我开一下大门，13800000001',0.0,'大门: 开门结果未确认：无法确认门锁是否动作。如果您还在门外，请发送“开门”重试，或联系门店工作人员 (400-000-0000)。
您可以改用这个通行码：请把二维码对准门口的扫码器。有效期至 20:57。','{"language": "zh", "request": null, "door": "front", "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": true, "door_pending": true, "buttons": [{"label": "\u5f00\u95e8", "text": "[\u5f00\u95e8: front]"}], "answered_at": 1798541850.229668, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000001\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_748f2607fb72f6a8\", \"name\": \"openDoor\", \"result\": {\"status\": \"unknown\", \"reason\": \"no_answer\", \"message\": \"\u5927\u95e8: \u5f00\u95e8\u7ed3\u679c\u672a\u786e\u8ba4\uff1a\u65e0\u6cd5\u786e\u8ba4\u95e8\u9501\u662f\u5426\u52a8\u4f5c\u3002\u5982\u679c\u60a8\u8fd8\u5728\u95e8\u5916\uff0c\u8bf7\u53d1\u9001\u201c\u5f00\u95e8\u201d\u91cd\u8bd5\uff0c\u6216\u8054\u7cfb\u95e8\u5e97\u5de5\u4f5c\u4eba\u5458 (400-000-0000)\u3002\\n\u60a8\u53ef\u4ee5\u6539\u7528\u8fd9\u4e2a\u901a\u884c\u7801\uff1a\u8bf7\u628a\u4e8c\u7ef4\u7801\u5bf9\u51c6\u95e8\u53e3\u7684\u626b\u7801\u5668\u3002\u6709\u6548\u671f\u81f3 20:57\u3002\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"\u5927\u95e8: \u5f00\u95e8\u7ed3\u679c\u672a\u786e\u8ba4\uff1a\u65e0\u6cd5\u786e\u8ba4\u95e8\u9501\u662f\u5426\u52a8\u4f5c\u3002\u5982\u679c\u60a8\u8fd8\u5728\u95e8\u5916\uff0c\u8bf7\u53d1\u9001\u201c\u5f00\u95e8\u201d\u91cd\u8bd5\uff0c\u6216\u8054\u7cfb\u95e8\u5e97\u5de5\u4f5c\u4eba\u5458 (400-000-0000)\u3002\\n\u60a8\u53ef\u4ee5\u6539\u7528\u8fd9\u4e2a\u901a\u884c\u7801\uff1a\u8bf7\u628a\u4e8c\u7ef4\u7801\u5bf9\u51c6\u95e8\u53e3\u7684\u626b\u7801\u5668\u3002\u6709\u6548\u671f\u81f3 20:57\u3002\"}"}]}');
INSERT INTO "turns" VALUES('chat-grnphfsqnkecdprgfkcejggchppgchha','customer-2',3,1.79854185093640851975e+09,'Please open the door, 13800000002',0.0,'I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).
You can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.','{"language": "en", "request": "chat-grnphfsqnkecdprgfkcejggchppgchha", "door": null, "asked_to_open": false, "asked_which_door": false, "offer": null, "may_retry": true, "door_pending": true, "buttons": [{"label": "Open the door", "text": "[Open the door]"}], "answered_at": 1798541852.518039, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000002\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_ec34737ee37c77d2\", \"name\": \"openDoor\", \"result\": {\"status\": \"refused\", \"reason\": \"not_connected\", \"message\": \"I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).\\nYou can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"I cannot reach the store, so nothing was sent to the door. Please try again, or contact the store''s staff (400-000-0000).\\nYou can use this pass instead: hold the code in front of the scanner at the door. It is valid until 20:57.\"}"}]}');
CREATE INDEX bookings_by_customer ON bookings (customer, ends_at);
CREATE INDEX bookings_by_store ON bookings (store, ends_at);
CREATE INDEX turns_by_time ON turns (at);
CREATE INDEX openings_by_customer ON openings (customer, at);
CREATE INDEX openings_by_time ON openings (at);
CREATE INDEX audit_by_command ON audit (command_id);
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX passes_by_state ON passes (state, valid_until);
COMMIT;
