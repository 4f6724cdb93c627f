-- A database as schema version 1 wrote it. Later versions must open it, so this file never changes.
BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('1');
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
INSERT INTO "audit" VALUES(1,'chat-gkqsrfbfhgpamjebmgbfskkracrgejfn','customer-1',1.79822856247675395011e+09,'intent','request; a request to open stands',NULL);
INSERT INTO "audit" VALUES(2,'chat-gkqsrfbfhgpamjebmgbfskkracrgejfn','customer-1',1.79822856247878909118e+09,'proposal','no call (14 characters of text)',0.3);
INSERT INTO "audit" VALUES(3,'chat-gkqsrfbfhgpamjebmgbfskkracrgejfn','customer-1',1.79822856247975158688e+09,'reply','请发送您预约时使用的手机号。',NULL);
INSERT INTO "audit" VALUES(4,'chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','customer-1',1.79822856248609280584e+09,'intent','other; a request to open stands',NULL);
INSERT INTO "audit" VALUES(5,'chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','customer-1',1.79822856248733687397e+09,'proposal','openDoor({"tel": "138****0000"})',0.3);
INSERT INTO "audit" VALUES(6,'chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','customer-1',1.79822856250389575953e+09,'checks','own number, booked now at demo, confirmed',3.5);
INSERT INTO "audit" VALUES(7,'chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','customer-1',1.79822856250801634781e+09,'command','stored, to open demo-store/front',2.9);
INSERT INTO "audit" VALUES(8,'chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','customer-1',1.79822856257021498676e+09,'readback','confirmed: lock',61.2);
INSERT INTO "audit" VALUES(9,'chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','customer-1',1.79822856263941478725e+09,'proposal','no call (7 characters of text)',0.2);
INSERT INTO "audit" VALUES(10,'chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','customer-1',1.79822856264106345179e+09,'reply','门已打开，请现在推门进入，几秒后会重新上锁。
祝您学习愉快！',NULL);
INSERT INTO "audit" VALUES(11,'chat-hqfgraknggfesqdhfsksjspjsdfdjabn','customer-1',1.79822856367763805386e+09,'intent','other; no request to open',NULL);
INSERT INTO "audit" VALUES(12,'chat-hqfgraknggfesqdhfsksjspjsdfdjabn','customer-1',1.79822856368862152103e+09,'proposal','openDoor({"tel": "138****0000"})',0.4);
INSERT INTO "audit" VALUES(13,'chat-hqfgraknggfesqdhfsksjspjsdfdjabn','customer-1',1.79822856369209337231e+09,'checks','refused: ask_to_open',NULL);
INSERT INTO "audit" VALUES(14,'chat-hqfgraknggfesqdhfsksjspjsdfdjabn','customer-1',1.79822856369564104076e+09,'reply','需要现在为您开门吗？请回复“是”确认。',NULL);
INSERT INTO "audit" VALUES(15,'chat-nmhbfphqkqqhpmjgsnkjsbhpscqfdhdc','customer-1',1.79822856370823597909e+09,'intent','other; no request to open',NULL);
INSERT INTO "audit" VALUES(16,'chat-nmhbfphqkqqhpmjgsnkjsbhpscqfdhdc','customer-1',1.7982285637112197876e+09,'proposal','searchRules({"query": "can I bring coffee?"})',0.5);
INSERT INTO "audit" VALUES(17,'chat-nmhbfphqkqqhpmjgsnkjsbhpscqfdhdc','customer-1',1.79822856371698927883e+09,'checks','ok',0.2);
INSERT INTO "audit" VALUES(18,'chat-nmhbfphqkqqhpmjgsnkjsbhpscqfdhdc','customer-1',1.79822856373004078866e+09,'proposal','no call (99 characters of text)',0.2);
INSERT INTO "audit" VALUES(19,'chat-nmhbfphqkqqhpmjgsnkjsbhpscqfdhdc','customer-1',1.79822856373495745655e+09,'reply','You may bring drinks with a lid to your seat. Please eat in the lounge. Hot water and coffee are free.
Source: house-rules.md › Food and drink',NULL);
CREATE TABLE bookings (
	id TEXT NOT NULL,
	customer TEXT NOT NULL,
	store TEXT NOT NULL,
	seat INTEGER NOT NULL,
	starts_at DOUBLE NOT NULL,
	ends_at DOUBLE NOT NULL,
	PRIMARY KEY (id),
	FOREIGN KEY(customer) REFERENCES customers (id),
	FOREIGN KEY(store) REFERENCES stores (id)
);
INSERT INTO "bookings" VALUES('b1af97ad-c471-470c-9ef5-5f39b32186e7','customer-1','demo',1,1.79822856102912592883e+09,1.79883336102912592892e+09);
INSERT INTO "bookings" VALUES('d39b9029-c1ef-4473-a7ad-4f94cb3528d2','customer-2','demo',2,1.79822856102912592883e+09,1.79883336102912592892e+09);
CREATE TABLE customers (
	id TEXT NOT NULL,
	phone TEXT NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT customers_phone UNIQUE (phone)
);
INSERT INTO "customers" VALUES('customer-1','13800000000');
INSERT INTO "customers" VALUES('customer-2','13900000000');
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
INSERT INTO "openings" VALUES('chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','chat-gkqsrfbfhgpamjebmgbfskkracrgejfn','customer-1','demo-store','front','masannajbhsgesshkpqjfmqhfmqhkddh',1.79822856250508260724e+09,1798228572.505,'{"iss": "demo-store", "iat": 1798228562.567, "command_id": "chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp", "action": "open", "door": "front", "sub": "masannajbhsgesshkpqjfmqhfmqhkddh", "outcome": "confirmed", "evidence": "lock", "timings_ms": {"verify": 0.37, "commit": 1.03, "write": 0.54, "readback": 54.63, "total": 56.58}, "epoch": "d22b88fc73e25c00", "seq": 2}');
CREATE TABLE stores (
	id TEXT NOT NULL,
	name TEXT NOT NULL,
	gateway TEXT NOT NULL,
	door TEXT NOT NULL,
	time_zone TEXT NOT NULL,
	seats INTEGER NOT NULL,
	PRIMARY KEY (id)
);
INSERT INTO "stores" VALUES('demo','Demo 自习室','demo-store','front','Asia/Shanghai',20);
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
INSERT INTO "turns" VALUES('chat-gkqsrfbfhgpamjebmgbfskkracrgejfn','customer-1',1,1.79822856246876192085e+09,'帮我开一下门',0.0,'请发送您预约时使用的手机号。','{"language": "zh", "request": "chat-gkqsrfbfhgpamjebmgbfskkracrgejfn", "asked_to_open": false, "offer": null, "may_retry": false, "door_pending": true, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"\u8bf7\u53d1\u9001\u60a8\u9884\u7ea6\u65f6\u4f7f\u7528\u7684\u624b\u673a\u53f7\u3002\"}"}]}');
INSERT INTO "turns" VALUES('chat-cjrhbnkfdgjnarbbnqmjesnhknbgkrgp','customer-1',2,1.79822856248235678679e+09,'13800000000',0.0,'门已打开，请现在推门进入，几秒后会重新上锁。
祝您学习愉快！','{"language": "zh", "request": null, "asked_to_open": false, "offer": null, "may_retry": false, "door_pending": false, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000000\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_b7bd126a93e5cdb9\", \"name\": \"openDoor\", \"result\": {\"status\": \"confirmed\", \"reason\": \"lock\", \"message\": \"\u95e8\u5df2\u6253\u5f00\uff0c\u8bf7\u73b0\u5728\u63a8\u95e8\u8fdb\u5165\uff0c\u51e0\u79d2\u540e\u4f1a\u91cd\u65b0\u4e0a\u9501\u3002\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"\u95e8\u5df2\u6253\u5f00\uff0c\u8bf7\u73b0\u5728\u63a8\u95e8\u8fdb\u5165\uff0c\u51e0\u79d2\u540e\u4f1a\u91cd\u65b0\u4e0a\u9501\u3002\\n\u795d\u60a8\u5b66\u4e60\u6109\u5feb\uff01\"}"}]}');
INSERT INTO "turns" VALUES('chat-hqfgraknggfesqdhfsksjspjsdfdjabn','customer-1',3,1.79822856366586327553e+09,'13800000000',0.0,'需要现在为您开门吗？请回复“是”确认。','{"language": "zh", "request": null, "asked_to_open": true, "offer": null, "may_retry": false, "door_pending": true, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"openDoor\", \"arguments\": {\"tel\": \"13800000000\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_f10062cb9de68f47\", \"name\": \"openDoor\", \"result\": {\"status\": \"refused\", \"reason\": \"ask_to_open\", \"message\": \"\u9700\u8981\u73b0\u5728\u4e3a\u60a8\u5f00\u95e8\u5417\uff1f\u8bf7\u56de\u590d\u201c\u662f\u201d\u786e\u8ba4\u3002\"}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"\u9700\u8981\u73b0\u5728\u4e3a\u60a8\u5f00\u95e8\u5417\uff1f\u8bf7\u56de\u590d\u201c\u662f\u201d\u786e\u8ba4\u3002\"}"}]}');
INSERT INTO "turns" VALUES('chat-nmhbfphqkqqhpmjgsnkjsbhpscqfdhdc','customer-1',4,1.79822856370332098e+09,'can I bring coffee?',0.0,'You may bring drinks with a lid to your seat. Please eat in the lounge. Hot water and coffee are free.
Source: house-rules.md › Food and drink','{"language": "en", "request": null, "asked_to_open": false, "offer": null, "may_retry": false, "door_pending": true, "dialect": "json", "messages": [{"role": "assistant", "content": "{\"action\": \"tool_call\", \"name\": \"searchRules\", \"arguments\": {\"query\": \"can I bring coffee?\"}}"}, {"role": "user", "content": "{\"action\": \"tool_result\", \"id\": \"call_37c91913287ee4da\", \"name\": \"searchRules\", \"result\": {\"status\": \"ok\", \"message\": \"You may bring drinks with a lid to your seat. Please eat in the lounge. Hot water and coffee are free.\\nSource: house-rules.md \u203a Food and drink\", \"data\": {\"passages\": [{\"source\": \"house-rules.md \u203a Food and drink\", \"text\": \"You may bring drinks with a lid to your seat. Please eat in the lounge. Hot water and coffee are free.\"}]}}}"}, {"role": "assistant", "content": "{\"action\": \"answer\", \"text\": \"You may bring drinks with a lid to your seat. Please eat in the lounge. Hot water and coffee are free.\\nSource: house-rules.md \u203a Food and drink\"}"}]}');
CREATE INDEX bookings_by_customer ON bookings (customer, ends_at);
CREATE INDEX bookings_by_store ON bookings (store, ends_at);
CREATE INDEX turns_by_time ON turns (at);
CREATE INDEX openings_by_customer ON openings (customer, at);
CREATE INDEX openings_by_time ON openings (at);
CREATE INDEX audit_by_command ON audit (command_id);
CREATE INDEX audit_by_time ON audit (at);
COMMIT;
