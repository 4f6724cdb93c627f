BEGIN TRANSACTION;
CREATE TABLE api_keys (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (name), 
	UNIQUE (digest)
);
INSERT INTO "api_keys" VALUES('backend','admin','3829f3a7c6bd94e7927a4600b07516513b048a07cfa6024ecb94e886d1907725',1.79854174627784752851e+09);
CREATE TABLE audit (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at DOUBLE NOT NULL, 
	caller TEXT NOT NULL, 
	action TEXT NOT NULL, 
	gateway TEXT, 
	details JSON NOT NULL
);
INSERT INTO "audit" VALUES(1,1.79854174627895402912e+09,'(command line: 0)','add_key',NULL,'{"name": "backend", "role": "admin"}');
INSERT INTO "audit" VALUES(2,1.79854174853121852872e+09,'(command line: 0)','add_user',NULL,'{"name": "night-desk", "role": "operator"}');
INSERT INTO "audit" VALUES(3,1.79854177212492775915e+09,'backend','add_gateway','store-17','{"keys": ["gateway-ec374818"], "name": "West Street \u897f\u8857\u5e97"}');
INSERT INTO "audit" VALUES(4,1.79854177271517419811e+09,'backend','open','store-17','{"door": "front", "sub": "order-1", "command_id": "89d3f937-ba4c-46b2-b49f-08b2c53c0dea"}');
INSERT INTO "audit" VALUES(5,1.79854177293291115757e+09,'backend','grant','store-17','{"door": "front", "credential": "cca92bc9c6d1f7d53600", "kind": "pin", "sub": "cleaner"}');
INSERT INTO "audit" VALUES(6,1.79854177309754514695e+09,'backend','grant','store-17','{"door": "front", "credential": "d68c5fa4fee48fe10f35", "kind": "card", "sub": "staff"}');
INSERT INTO "audit" VALUES(7,1.79854177326920604707e+09,'backend','issue_pass','store-17','{"door": "front", "credential": "4de16044b744152e305d", "kind": "pass", "sub": "order-2"}');
INSERT INTO "audit" VALUES(8,1.79854177328149533276e+09,'backend','issue_pass','store-17','{"door": "front", "credential": "9614bd0c34d5f6a86087", "kind": "pass", "sub": "order-3"}');
INSERT INTO "audit" VALUES(9,1.7985417732948675156e+09,'backend','issue_pass','store-17','{"door": "front", "credential": "a98abead4cea3245e67b", "kind": "pass", "sub": "order-4"}');
INSERT INTO "audit" VALUES(10,1.79854177330693364147e+09,'backend','revoke','store-17','{"door": "front", "credential": "a98abead4cea3245e67b"}');
INSERT INTO "audit" VALUES(11,1.79854177336233210559e+09,'backend','set_schedule','store-17','{"door": "front", "wish": 4, "hours": {"time_zone": "Asia/Shanghai", "weekly": [{"days": ["sun"], "from": "03:00", "to": "03:01"}]}}');
INSERT INTO "audit" VALUES(12,1.79854177341323900225e+09,'backend','configure','store-17','{"wish": 5, "settings": {"doors": {"front": {"pulse_s": 2}}}}');
INSERT INTO "audit" VALUES(13,1.79854178126479601865e+09,'night-desk (console)','sign_in',NULL,'{"address": "127.0.0.1"}');
INSERT INTO "audit" VALUES(14,1.79854178145406317715e+09,'night-desk (console)','wrong_password',NULL,'{"address": "127.0.0.1"}');
INSERT INTO "audit" VALUES(15,1.79854183411399817468e+09,'backend','open','store-17','{"door": "front", "sub": "order-5", "command_id": "8c2932cc-1bfb-4710-abfb-3df186740bf9"}');
INSERT INTO "audit" VALUES(16,1.79854186039090442657e+09,'backend','lockdown','store-17','{"door": "locker-12", "wish": 6, "sub": "repair"}');
CREATE TABLE commands (
	id TEXT NOT NULL, 
	request_key TEXT, 
	gateway TEXT NOT NULL, 
	action TEXT NOT NULL, 
	door TEXT, 
	sub TEXT, 
	arguments JSON NOT NULL, 
	created_at DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	token TEXT, 
	answered_at DOUBLE, 
	settle_at DOUBLE, 
	PRIMARY KEY (id), 
	UNIQUE (request_key)
);
INSERT INTO "commands" VALUES('89d3f937-ba4c-46b2-b49f-08b2c53c0dea','cf11c2b15d1e66e0f8d8f2985d4d8383f66e01334747655942ef71155717c197','store-17','open','front','order-1','{"duration_s": null}',1.79854177270687317843e+09,1798541782.707,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3Mi43ODgsImNvbW1hbmRfaWQiOiI4OWQzZjkzNy1iYTRjLTQ2YjItYjQ5Zi0wOGIyYzUzYzBkZWEiLCJhY3Rpb24iOiJvcGVuIiwiZG9vciI6ImZyb250Iiwic3ViIjoib3JkZXItMSIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6ImxvY2siLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC40NSwiY29tbWl0IjowLjg2LCJ3cml0ZSI6MC41NywicmVhZGJhY2siOjYwLjM3LCJ0b3RhbCI6NjIuMjd9LCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjJ9.pr-dKCrotiYni3BrTFp9L9rDwyWG5Vji4iaNjj5pFoPtU9HNtKLrICuPlyZwHnDqazztma2kgpEFPzD9BC5G8w',1.79854177279206061366e+09,NULL);
INSERT INTO "commands" VALUES('09560002-7ace-4086-9e73-7e3c8daa2426',NULL,'store-17','grant','front','cleaner','{"credential": "cca92bc9c6d1f7d53600"}',1.79854177296909141536e+09,1798541782.969,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4wMTksImNvbW1hbmRfaWQiOiIwOTU2MDAwMi03YWNlLTQwODYtOWU3My03ZTNjOGRhYTI0MjYiLCJhY3Rpb24iOiJncmFudCIsImRvb3IiOiJmcm9udCIsInN1YiI6ImNsZWFuZXIiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4zMSwiY29tbWl0IjozLjEyLCJ0b3RhbCI6MTQuNzJ9LCJjcmVkZW50aWFsIjoiY2NhOTJiYzljNmQxZjdkNTM2MDAiLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjN9.2KYUaqhScm39gHX0cM0hS8_yLJvBUnaH8BXWpQv4TR-q2mLkoHOG5hVLNr-fv2RZd9HvBY97nCPLzpt-XaDmYg',1.79854177303282594677e+09,NULL);
INSERT INTO "commands" VALUES('992bd152-e474-4cad-a345-2b91c136043b',NULL,'store-17','grant','front','staff','{"credential": "d68c5fa4fee48fe10f35"}',1.79854177311649131775e+09,1798541783.116,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4yMTMsImNvbW1hbmRfaWQiOiI5OTJiZDE1Mi1lNDc0LTRjYWQtYTM0NS0yYjkxYzEzNjA0M2IiLCJhY3Rpb24iOiJncmFudCIsImRvb3IiOiJmcm9udCIsInN1YiI6InN0YWZmIiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMzUsImNvbW1pdCI6MTAuMjUsInRvdGFsIjoxMy4yNX0sImNyZWRlbnRpYWwiOiJkNjhjNWZhNGZlZTQ4ZmUxMGYzNSIsImVwb2NoIjoiMGI3NDQ4Y2UzZWY5ZjQ3MCIsInNlcSI6NH0.fpEqhiuuOdpSQTjs_5yC7iOBZJSCMKB6R9IGGAzDt_58ClIArC8wati_N54fa1URVWep2J6Oft1nBPBUf_n3uQ',1.79854177322220277783e+09,NULL);
INSERT INTO "commands" VALUES('ee3590d4-ed41-4a79-a517-289db59d1908',NULL,'store-17','revoke','front','order-4','{"credential": "a98abead4cea3245e67b"}',1.79854177331037807466e+09,1798541783.31,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4zMTksImNvbW1hbmRfaWQiOiJlZTM1OTBkNC1lZDQxLTRhNzktYTUxNy0yODlkYjU5ZDE5MDgiLCJhY3Rpb24iOiJyZXZva2UiLCJkb29yIjoiZnJvbnQiLCJzdWIiOiJvcmRlci00Iiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMzUsImNvbW1pdCI6MS4wMSwidG90YWwiOjIuMTh9LCJjcmVkZW50aWFsIjoiYTk4YWJlYWQ0Y2VhMzI0NWU2N2IiLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjV9.IpeXaGW-RDzIdv8LtoqHYz-DXfGKcJpuXdAoJs1MDzXIcyGRqJ0sHRPRWu4p2JsexDDtP3V5LGrb6_VOwhnOTg',1.79854177332259941102e+09,NULL);
INSERT INTO "commands" VALUES('17e59823-ab61-4041-a623-9557ecc8266a',NULL,'store-17','set_schedule','front',NULL,'{"schedule_version": 1}',1.79854177336554646492e+09,1798541783.366,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4zODIsImNvbW1hbmRfaWQiOiIxN2U1OTgyMy1hYjYxLTQwNDEtYTYyMy05NTU3ZWNjODI2NmEiLCJhY3Rpb24iOiJzZXRfc2NoZWR1bGUiLCJkb29yIjoiZnJvbnQiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC40MywiY29tbWl0Ijo5Ljc4LCJ0b3RhbCI6MTEuNTN9LCJzY2hlZHVsZV92ZXJzaW9uIjoxLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjZ9.RMfzHMYm9-KHrg72SYOfkzGz1cpFEg3uuuTRrtC2GzjJ052ovnsARako7DJYCBq8hg-GR0waCds-WWUiwfGb4g',1.79854177338492822639e+09,NULL);
INSERT INTO "commands" VALUES('5b4de9a1-abbc-4737-b92a-575c3ac1b51a',NULL,'store-17','configure',NULL,NULL,'{"config_version": 1}',1.79854177341705942158e+09,1798541783.417,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My40MywiY29tbWFuZF9pZCI6IjViNGRlOWExLWFiYmMtNDczNy1iOTJhLTU3NWMzYWMxYjUxYSIsImFjdGlvbiI6ImNvbmZpZ3VyZSIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6InN0b3JlZCIsInRpbWluZ3NfbXMiOnsidmVyaWZ5IjowLjMsImNvbW1pdCI6Ni4zMiwidG90YWwiOjcuOX0sImNvbmZpZ192ZXJzaW9uIjoxLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjd9.sEVFs6sbeMM3fPGQiJWf3lOkUusk-8u6L4MKR_2b2lzdwB6JaxI0g8N1vhJOvkdkluVHFZd4mlw4D1lJTJ240A',1.79854177343644785883e+09,NULL);
INSERT INTO "commands" VALUES('8c2932cc-1bfb-4710-abfb-3df186740bf9','9c8ecc946fb19d11a742521e98297547d477c8c318adaf8145757dc6cd71593a','store-17','open','front','order-5','{"duration_s": null}',1.79854183410512232779e+09,1798541844.105,NULL,NULL,1.79854185356229758266e+09);
INSERT INTO "commands" VALUES('3e2bada8-8ac7-44b7-bd74-2902616d08c1',NULL,'store-17','lockdown','locker-12','repair','{}',1798541860.40454,1798541870.405,NULL,NULL,1798541871.40454);
CREATE TABLE conditions (
	gateway TEXT NOT NULL, 
	name TEXT NOT NULL, 
	door TEXT NOT NULL, 
	source TEXT NOT NULL, 
	active BOOLEAN NOT NULL, 
	since DOUBLE NOT NULL, 
	epoch TEXT, 
	seq BIGINT NOT NULL, 
	from_status BOOLEAN NOT NULL, 
	covered_to BIGINT NOT NULL, 
	failures INTEGER NOT NULL, 
	PRIMARY KEY (gateway, name, door, source)
);
INSERT INTO "conditions" VALUES('store-17','openings_fail','front','',0,0.0,'0b7448ce3ef9f470',13,0,0,1);
INSERT INTO "conditions" VALUES('store-17','held_open','front','',1,1798541831.645,'0b7448ce3ef9f470',17,0,0,0);
CREATE TABLE console_attempts (
	name_digest TEXT NOT NULL, 
	address TEXT NOT NULL, 
	failures INTEGER NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (name_digest, address)
);
INSERT INTO "console_attempts" VALUES('','127.0.0.1',1,1.79854268104574632649e+09);
INSERT INTO "console_attempts" VALUES('6cc43bad95b52c301ed7f9cbd57e79c5d28a0626f473722e4507476a2bc97690','',1,1.79854268104574632649e+09);
INSERT INTO "console_attempts" VALUES('6cc43bad95b52c301ed7f9cbd57e79c5d28a0626f473722e4507476a2bc97690','127.0.0.1',1,1.79854268126851606374e+09);
CREATE TABLE console_sessions (
	digest TEXT NOT NULL, 
	name TEXT NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(name) REFERENCES console_users (name) ON DELETE CASCADE
);
INSERT INTO "console_sessions" VALUES('0ab2088cd0ed84b8e7b25e5a5acbe76d08fbcb329f34c6ffc27be52dbfdff6b8','night-desk',1.79862818126401305201e+09);
CREATE TABLE console_users (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "console_users" VALUES('night-desk','operator','$argon2id$v=19$m=65536,t=3,p=4$yCPzSl7YUmpS7dhjTbmGpQ$GFN5hHEn9asgy9lOICP5rYmmfeP4hL+xBGa8F/1JdQs',1.79854174852919101719e+09);
CREATE TABLE credentials (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	credential TEXT NOT NULL, 
	request_key TEXT, 
	gateway TEXT NOT NULL, 
	door TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	sub TEXT, 
	valid_from DOUBLE, 
	valid_until DOUBLE, 
	hours JSON, 
	uses INTEGER, 
	used INTEGER NOT NULL, 
	uses_sent INTEGER, 
	secret TEXT, 
	key_id TEXT NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT, 
	created_at DOUBLE NOT NULL, 
	changed_at DOUBLE NOT NULL, 
	FOREIGN KEY(gateway) REFERENCES gateways (id) ON DELETE CASCADE, 
	UNIQUE (credential), 
	UNIQUE (request_key)
);
INSERT INTO "credentials" VALUES(1,'cca92bc9c6d1f7d53600','1865b9d8598a86efe5a63cb8e818122dee11daf4a363dbf4bde058b11aa7c4b6','store-17','front','pin','cleaner',NULL,4102444800.0,NULL,NULL,0,NULL,'gAAAAABrM5HMn5RhN0yI4f9uzu2D6vDXXpfUO-QDPp_EHrS5lcreKObkjenByrksPkAPCzYCyirgg-R3ELrcZIjwhMbDJqo8Cg==','fleet-25c27552','stored',NULL,1.79854177293287301065e+09,1.79854177305436420441e+09);
INSERT INTO "credentials" VALUES(2,'d68c5fa4fee48fe10f35','0fc75bb05f7ad760a8b23d8cee15d71d7031598f65fc01bf51eafbbf340b068c','store-17','front','card','staff',NULL,4102444800.0,NULL,NULL,0,NULL,'gAAAAABrM5HNFiWtlv3FUec57fGqSj5A8LOYQ9AKWLXa8RbNw4wjsQrqYjmxV0ojx9YVsa4NN_Cnewy7VrbAC7v8Fm1ZIy5cHA==','fleet-25c27552','stored',NULL,1798541773.0975,1.79854177324523210523e+09);
INSERT INTO "credentials" VALUES(3,'4de16044b744152e305d','e1f47d439397a12e308885b33d5c596e0576656afc27dd954a932ecccb8f964a','store-17','front','pass','order-2',NULL,1801220113.0,NULL,5,1,5,'gAAAAABrM5HNyaMG9eekXwCSopPb9EbLeubPdJbZ_0-KWuP8veFBb_BGUjFEZfjkF9gQoEqpJHtfH6vxmHfy1ZsL4Zto2idkGrM5z1C9P84C9BYT7b2JBzuyGa3WpDuySRZNBSyXkdZLtmJddGl48-cvn8hPklqZmuaToAowvY561ylMuXTWDZ2LiCQkaqZjIEGLuAwtf4jEYn9L_MdoqnnJClmN1-QtKSAtddF15P9s3oJ7sh-9l2csskY2_iQEZklSYqjkfrCvsqRvmo5d23I_yZVVpruLRCW8-JHwXZku7xVaMkeESiuNGUsV89fnVC-HlWS-tuCZ7VmIvH80UlvX8yG6DZb3jWkosO0t4uT-FLId-SxZI2h-T3JoOwnUL-lSdiACIEHGwOwBCT_QhQz91qGK2Uc5TL6o111tHeVzwA9l7EZoCdeLlCWVDQQzqY7j2f81kKfGjg2vn0UEh0dDhVDz-2vHcAFtR7te4zNC-aWTGg0otRyjdW5D1Wb8sUVop2BaINIJqJaAousISubewZrCSZZGDJ4lKBgf2mTIUZGtpk1WOac=','fleet-25c27552','stored',NULL,1.79854177326869702335e+09,1.79854177326869702335e+09);
INSERT INTO "credentials" VALUES(4,'9614bd0c34d5f6a86087','27db572546f6c3820f6624d1950f4056b561a5214859810f0a2f878232fb060c','store-17','front','pass','order-3',1827485727.0,1830077727.0,NULL,NULL,0,NULL,'gAAAAABrM5HN2X2RD88fjZ0MOPsBADR9zcYpNfPGJIO4ObAsSaDw5i2Ut2LDxqDXX6gpQFDXWpU37cwREQnAg7OYPKwG7Nu0MB9otodb1eQiflFKumvTrUVH1Lo01iKlKmn58iYlgm0fDIHr4LidnFPmvd8yteBrplU5yx-8pegLXuZwpT5EGNGku4h86cTDhrbU2r2FbGwjumWrZVcQuBecqsqR2JvHrDcgpsFV0pFbMvVVQIG1OpJ1CdhGNdoTbq779i1v_y0C3Bp_t9rpEeqokEMFaynj8HwxnO2oVjYivIYbaFTlcAzzgIFGGiHARQEo9OeW6L_L26NlP3J0MoCdEqDDBH9Xrf9ai3mATKVEAo-w4EqEYzjIzbMHJL8si3AjWKVu3ZyAXyfpT12RsYWBHLZ06bXYVeyvXzuF7DF5QbboFQXyUlFKSk9pKRv1zGeXQ7-FEfdLqmyprYlEtizn8X51wSJ1I8bEXFV-5O20CYH3L8G8vgFl1wxaTfDn0H9p8A_IfBfl2XlCNes_CIjq_HYr4Bvg4g==','fleet-25c27552','stored',NULL,1.79854177328103804591e+09,1.79854177328103804591e+09);
INSERT INTO "credentials" VALUES(5,'a98abead4cea3245e67b',NULL,'store-17','front','pass','order-4',1827485727.0,1830077727.0,NULL,NULL,0,NULL,NULL,'fleet-25c27552','revoked',NULL,1.7985417732944190502e+09,1.79854177332922554014e+09);
CREATE TABLE deliveries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	receiver TEXT NOT NULL, 
	message_id TEXT NOT NULL, 
	body TEXT NOT NULL, 
	encrypted BOOLEAN NOT NULL, 
	attempts INTEGER NOT NULL, 
	created_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL
);
INSERT INTO "deliveries" VALUES(16,'webhook-9f77ef5b836af806','msg_13c9fca8be00488e8f3bf7bfae63fa7e','{"type": "event.door_opened", "timestamp": 1798541801.598, "data": {"iss": "store-17", "iat": 1798541801.598, "event": "door_opened", "door": "front", "epoch": "0b7448ce3ef9f470", "seq": 16}}',0,7,1798541801.6443,1.7985419296528220176e+09);
INSERT INTO "deliveries" VALUES(17,'webhook-9f77ef5b836af806','msg_cd6ea793844f43edbb17bf9e977aad9b','{"type": "event.held_open", "timestamp": 1798541831.645, "data": {"iss": "store-17", "iat": 1798541831.645, "event": "held_open", "door": "front", "active": true, "detail": "the door has stood open for 30 s", "epoch": "0b7448ce3ef9f470", "seq": 17}}',0,6,1.79854183167198371888e+09,1.79854189562202334403e+09);
CREATE TABLE events (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	gateway TEXT NOT NULL, 
	epoch TEXT NOT NULL, 
	seq BIGINT NOT NULL, 
	at BIGINT NOT NULL, 
	received_at DOUBLE NOT NULL, 
	name TEXT NOT NULL, 
	outcome TEXT, 
	alarm BOOLEAN NOT NULL, 
	door TEXT, 
	command_id TEXT, 
	sub TEXT, 
	credential TEXT, 
	token TEXT NOT NULL
);
INSERT INTO "events" VALUES(1,'store-17','0b7448ce3ef9f470',2,1798541772,1.79854177279482412336e+09,'open','confirmed',0,'front','89d3f937-ba4c-46b2-b49f-08b2c53c0dea','order-1',NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3Mi43ODgsImNvbW1hbmRfaWQiOiI4OWQzZjkzNy1iYTRjLTQ2YjItYjQ5Zi0wOGIyYzUzYzBkZWEiLCJhY3Rpb24iOiJvcGVuIiwiZG9vciI6ImZyb250Iiwic3ViIjoib3JkZXItMSIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6ImxvY2siLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC40NSwiY29tbWl0IjowLjg2LCJ3cml0ZSI6MC41NywicmVhZGJhY2siOjYwLjM3LCJ0b3RhbCI6NjIuMjd9LCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjJ9.pr-dKCrotiYni3BrTFp9L9rDwyWG5Vji4iaNjj5pFoPtU9HNtKLrICuPlyZwHnDqazztma2kgpEFPzD9BC5G8w');
INSERT INTO "events" VALUES(2,'store-17','0b7448ce3ef9f470',3,1798541773,1.79854177303830742836e+09,'grant','confirmed',0,'front','09560002-7ace-4086-9e73-7e3c8daa2426','cleaner','cca92bc9c6d1f7d53600','eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4wMTksImNvbW1hbmRfaWQiOiIwOTU2MDAwMi03YWNlLTQwODYtOWU3My03ZTNjOGRhYTI0MjYiLCJhY3Rpb24iOiJncmFudCIsImRvb3IiOiJmcm9udCIsInN1YiI6ImNsZWFuZXIiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4zMSwiY29tbWl0IjozLjEyLCJ0b3RhbCI6MTQuNzJ9LCJjcmVkZW50aWFsIjoiY2NhOTJiYzljNmQxZjdkNTM2MDAiLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjN9.2KYUaqhScm39gHX0cM0hS8_yLJvBUnaH8BXWpQv4TR-q2mLkoHOG5hVLNr-fv2RZd9HvBY97nCPLzpt-XaDmYg');
INSERT INTO "events" VALUES(3,'store-17','0b7448ce3ef9f470',4,1798541773,1.79854177322789573665e+09,'grant','confirmed',0,'front','992bd152-e474-4cad-a345-2b91c136043b','staff','d68c5fa4fee48fe10f35','eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4yMTMsImNvbW1hbmRfaWQiOiI5OTJiZDE1Mi1lNDc0LTRjYWQtYTM0NS0yYjkxYzEzNjA0M2IiLCJhY3Rpb24iOiJncmFudCIsImRvb3IiOiJmcm9udCIsInN1YiI6InN0YWZmIiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMzUsImNvbW1pdCI6MTAuMjUsInRvdGFsIjoxMy4yNX0sImNyZWRlbnRpYWwiOiJkNjhjNWZhNGZlZTQ4ZmUxMGYzNSIsImVwb2NoIjoiMGI3NDQ4Y2UzZWY5ZjQ3MCIsInNlcSI6NH0.fpEqhiuuOdpSQTjs_5yC7iOBZJSCMKB6R9IGGAzDt_58ClIArC8wati_N54fa1URVWep2J6Oft1nBPBUf_n3uQ');
INSERT INTO "events" VALUES(4,'store-17','0b7448ce3ef9f470',5,1798541773,1.79854177332443904875e+09,'revoke','confirmed',0,'front','ee3590d4-ed41-4a79-a517-289db59d1908','order-4','a98abead4cea3245e67b','eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4zMTksImNvbW1hbmRfaWQiOiJlZTM1OTBkNC1lZDQxLTRhNzktYTUxNy0yODlkYjU5ZDE5MDgiLCJhY3Rpb24iOiJyZXZva2UiLCJkb29yIjoiZnJvbnQiLCJzdWIiOiJvcmRlci00Iiwib3V0Y29tZSI6ImNvbmZpcm1lZCIsImV2aWRlbmNlIjoic3RvcmVkIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMzUsImNvbW1pdCI6MS4wMSwidG90YWwiOjIuMTh9LCJjcmVkZW50aWFsIjoiYTk4YWJlYWQ0Y2VhMzI0NWU2N2IiLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjV9.IpeXaGW-RDzIdv8LtoqHYz-DXfGKcJpuXdAoJs1MDzXIcyGRqJ0sHRPRWu4p2JsexDDtP3V5LGrb6_VOwhnOTg');
INSERT INTO "events" VALUES(5,'store-17','0b7448ce3ef9f470',6,1798541773,1.79854177338696646689e+09,'set_schedule','confirmed',0,'front','17e59823-ab61-4041-a623-9557ecc8266a',NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My4zODIsImNvbW1hbmRfaWQiOiIxN2U1OTgyMy1hYjYxLTQwNDEtYTYyMy05NTU3ZWNjODI2NmEiLCJhY3Rpb24iOiJzZXRfc2NoZWR1bGUiLCJkb29yIjoiZnJvbnQiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC40MywiY29tbWl0Ijo5Ljc4LCJ0b3RhbCI6MTEuNTN9LCJzY2hlZHVsZV92ZXJzaW9uIjoxLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjZ9.RMfzHMYm9-KHrg72SYOfkzGz1cpFEg3uuuTRrtC2GzjJ052ovnsARako7DJYCBq8hg-GR0waCds-WWUiwfGb4g');
INSERT INTO "events" VALUES(6,'store-17','0b7448ce3ef9f470',7,1798541773,1.79854177344626808172e+09,'configure','confirmed',0,NULL,'5b4de9a1-abbc-4737-b92a-575c3ac1b51a',NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My40MywiY29tbWFuZF9pZCI6IjViNGRlOWExLWFiYmMtNDczNy1iOTJhLTU3NWMzYWMxYjUxYSIsImFjdGlvbiI6ImNvbmZpZ3VyZSIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6InN0b3JlZCIsInRpbWluZ3NfbXMiOnsidmVyaWZ5IjowLjMsImNvbW1pdCI6Ni4zMiwidG90YWwiOjcuOX0sImNvbmZpZ192ZXJzaW9uIjoxLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjd9.sEVFs6sbeMM3fPGQiJWf3lOkUusk-8u6L4MKR_2b2lzdwB6JaxI0g8N1vhJOvkdkluVHFZd4mlw4D1lJTJ240A');
INSERT INTO "events" VALUES(7,'store-17','0b7448ce3ef9f470',8,1798541773,1.79854177346590256691e+09,'config_changed',NULL,0,NULL,'5b4de9a1-abbc-4737-b92a-575c3ac1b51a',NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My40MjksImV2ZW50IjoiY29uZmlnX2NoYW5nZWQiLCJjb21tYW5kX2lkIjoiNWI0ZGU5YTEtYWJiYy00NzM3LWI5MmEtNTc1YzNhYzFiNTFhIiwiY29uZmlnX3ZlcnNpb24iOjEsImNvbmZpZ19oYXNoIjoiY2ViOTNjYzIzZTU5OWEzNiIsImVwb2NoIjoiMGI3NDQ4Y2UzZWY5ZjQ3MCIsInNlcSI6OH0.JUSJ5nkx_Ys0hPlSdFGXVplLCBQlIlmzzEOepJyhAUTAqoyL3jFNWYqlP3SxC0-PzuOxBYcU7wHqwDHBlpsYGA');
INSERT INTO "events" VALUES(8,'store-17','0b7448ce3ef9f470',9,1798541773,1.79854177389148926734e+09,'relocked',NULL,0,'front','89d3f937-ba4c-46b2-b49f-08b2c53c0dea',NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3My44ODgsImV2ZW50IjoicmVsb2NrZWQiLCJkb29yIjoiZnJvbnQiLCJjb21tYW5kX2lkIjoiODlkM2Y5MzctYmE0Yy00NmIyLWI0OWYtMDhiMmM1M2MwZGVhIiwiZXBvY2giOiIwYjc0NDhjZTNlZjlmNDcwIiwic2VxIjo5fQ.It9MBrzpnh-rJnpTuROFlFVdLEvTNvgLArGBheUYanS3lQKccMmB28DDaf7l237RqtSijD6tBqlOEGlvbxQL7g');
INSERT INTO "events" VALUES(9,'store-17','0b7448ce3ef9f470',10,1798541776,1.79854177656704068179e+09,'presented','confirmed',0,'front',NULL,'order-2','4de16044b744152e305d','eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3Ni41NjMsImV2ZW50IjoicHJlc2VudGVkIiwiZG9vciI6ImZyb250IiwicmVhZGVyIjoiZW50cmFuY2UiLCJ2aWEiOiJwYXNzIiwiY3JlZGVudGlhbCI6IjRkZTE2MDQ0Yjc0NDE1MmUzMDVkIiwic3ViIjoib3JkZXItMiIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6ImxvY2siLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjEwfQ.AwyEq1Dyy0PptKPPQ-RNHoO7GvckpAO890NRyHSfNabEqvNIo8t9XJ0kQc_pwH2FW2_WW9Qg3DiElzZnDyC-7g');
INSERT INTO "events" VALUES(10,'store-17','0b7448ce3ef9f470',11,1798541778,1.79854177866077089313e+09,'relocked',NULL,0,'front',NULL,NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc3OC42NTgsImV2ZW50IjoicmVsb2NrZWQiLCJkb29yIjoiZnJvbnQiLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjExfQ.GrqOyt9nxgNhv2P1FinHAMs8fQJaDHDTe_HH5khEt0r1YxT0Vs_Wanud09urdnz_i1b8F6dpJVDVbmAr48ZzqQ');
INSERT INTO "events" VALUES(11,'store-17','0b7448ce3ef9f470',1,1798541768,1.79854178062683248522e+09,'started',NULL,0,NULL,NULL,NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc2OC40NzEsImV2ZW50Ijoic3RhcnRlZCIsInZlcnNpb24iOiIwLjEuMCIsImVwb2NoIjoiMGI3NDQ4Y2UzZWY5ZjQ3MCIsInNlcSI6MX0.O8NFTkNe2FeisTmYfWPSNqv7RzIF0m8WsBDt5yWvs4Poucgc31301FQHir4pyg7kr8dcINmXFsGOOLro5pdIug');
INSERT INTO "events" VALUES(22,'store-17','0b7448ce3ef9f470',12,1798541781,1.7985417818121187687e+09,'open','confirmed',0,'locker-12','chat-sjqespdbepnhkcqdbkqfkggapabbscjk','rsgkndhsccrgdkakhhndkfjgnbkqpfrf.efbmsngq',NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc4MS44MDUsImNvbW1hbmRfaWQiOiJjaGF0LXNqcWVzcGRiZXBuaGtjcWRia3Fma2dnYXBhYmJzY2prIiwiYWN0aW9uIjoib3BlbiIsImRvb3IiOiJsb2NrZXItMTIiLCJzdWIiOiJyc2drbmRoc2Njcmdka2FraGhuZGtmamduYmtxcGZyZi5lZmJtc25ncSIsIm91dGNvbWUiOiJjb25maXJtZWQiLCJldmlkZW5jZSI6ImxvY2siLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4yNywiY29tbWl0IjoxLjA4LCJ3cml0ZSI6MjYwLjg1LCJyZWFkYmFjayI6NC42MiwidG90YWwiOjI2Ni44NH0sImVwb2NoIjoiMGI3NDQ4Y2UzZWY5ZjQ3MCIsInNlcSI6MTJ9.ZhxfAJaYI-Jahpf1JyVwj9YeAoYD0gY4eYgFRLNhNRrPVOMng5xXif9ep6sZlS6MuEa_puERB_OUKhVdGgdVqQ');
INSERT INTO "events" VALUES(23,'store-17','0b7448ce3ef9f470',13,1798541783,1798541783.87254,'open','failed',0,'front','chat-cqrcbqqnbgmscfnrjegkrdadhfkfqkmb','rnesdshaberkdhacrmesqranrmanssnp.dmnfjhfa',NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc4My44NTIsImNvbW1hbmRfaWQiOiJjaGF0LWNxcmNicXFuYmdtc2NmbnJqZWdrcmRhZGhma2Zxa21iIiwiYWN0aW9uIjoib3BlbiIsImRvb3IiOiJmcm9udCIsInN1YiI6InJuZXNkc2hhYmVya2RoYWNybWVzcXJhbnJtYW5zc25wLmRtbmZqaGZhIiwib3V0Y29tZSI6ImZhaWxlZCIsInJlYXNvbiI6ImxvY2tfZGlkX25vdF9yZWxlYXNlIiwiZGV0YWlsIjoidGhlIGxvY2sgc2Vuc29yIHJlYWQgbG9ja2VkIHRocm91Z2hvdXQgdGhlIHB1bHNlIiwidGltaW5nc19tcyI6eyJ2ZXJpZnkiOjAuMjUsImNvbW1pdCI6Ni40NSwid3JpdGUiOjAuNTQsInJlYWRiYWNrIjoyMDAzLjY2LCJ0b3RhbCI6MjAxMC45MX0sImVwb2NoIjoiMGI3NDQ4Y2UzZWY5ZjQ3MCIsInNlcSI6MTN9.nbAM6wjqKRnW9J9z04qkL-yA6oGvVH-yWux5D5Rrl590jVRqZQ-yrGOB-5yUcibxsm5qc7LeOzeeMa6nriZaag');
INSERT INTO "events" VALUES(24,'store-17','0b7448ce3ef9f470',14,1798541790,1.79854179049705910679e+09,'started',NULL,0,NULL,NULL,NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc5MC4yNDEsImV2ZW50Ijoic3RhcnRlZCIsInZlcnNpb24iOiIwLjEuMCIsImxhc3Rfc3RvcCI6ImNsZWFuIiwiZG93bl9zaW5jZSI6MTc5ODU0MTc4Ny4wMjIsImRvd25fc2luY2VfZXhhY3QiOnRydWUsImVwb2NoIjoiMGI3NDQ4Y2UzZWY5ZjQ3MCIsInNlcSI6MTR9.HYqTGiGro0PDwvqmMrS7d4Ln849scPnZ5FD61IctIVQYwoynu8WwHa3UC3Ra6DHhmxUvd4v5pacZ5vIlK5ngmw');
INSERT INTO "events" VALUES(25,'store-17','0b7448ce3ef9f470',15,1798541796,1.79854179659507131582e+09,'revoke','confirmed',0,'front','cec9bb17-d57c-478e-8492-f07ffe66fcf6',NULL,'e646f457b33fe3115afa','eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLXJlc3VsdCtqd3QifQ.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTc5Ni41ODMsImNvbW1hbmRfaWQiOiJjZWM5YmIxNy1kNTdjLTQ3OGUtODQ5Mi1mMDdmZmU2NmZjZjYiLCJhY3Rpb24iOiJyZXZva2UiLCJkb29yIjoiZnJvbnQiLCJvdXRjb21lIjoiY29uZmlybWVkIiwiZXZpZGVuY2UiOiJzdG9yZWQiLCJ0aW1pbmdzX21zIjp7InZlcmlmeSI6MC4zOSwiY29tbWl0IjoxMS4xNCwidG90YWwiOjEyLjcyfSwiY3JlZGVudGlhbCI6ImU2NDZmNDU3YjMzZmUzMTE1YWZhIiwiZXBvY2giOiIwYjc0NDhjZTNlZjlmNDcwIiwic2VxIjoxNX0.sVuj5YTKGbKZbq3kHTWuNRyU1othp0het6GTTL7OylK0OXYlKNL4ANXOD4jFwIqWkWoJN7etiv7SctB6TywSJg');
INSERT INTO "events" VALUES(26,'store-17','0b7448ce3ef9f470',16,1798541801,1.79854180164389324189e+09,'door_opened',NULL,0,'front',NULL,NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTgwMS41OTgsImV2ZW50IjoiZG9vcl9vcGVuZWQiLCJkb29yIjoiZnJvbnQiLCJlcG9jaCI6IjBiNzQ0OGNlM2VmOWY0NzAiLCJzZXEiOjE2fQ.NJiAOoaCzGFunicxF9HGd5ly-h43GFwVR_WJIb7YI319b-M59jn8p7BHzEKsxYt3Sz9sfIEFFj7hi5rNRmiXVw');
INSERT INTO "events" VALUES(27,'store-17','0b7448ce3ef9f470',17,1798541831,1.79854183167139601703e+09,'held_open',NULL,1,'front',NULL,NULL,NULL,'eyJhbGciOiJFUzI1NiIsImtpZCI6ImdhdGV3YXktZWMzNzQ4MTgiLCJ0eXAiOiJkb29yLWV2ZW50K2p3dCJ9.eyJpc3MiOiJzdG9yZS0xNyIsImlhdCI6MTc5ODU0MTgzMS42NDUsImV2ZW50IjoiaGVsZF9vcGVuIiwiZG9vciI6ImZyb250IiwiYWN0aXZlIjp0cnVlLCJkZXRhaWwiOiJ0aGUgZG9vciBoYXMgc3Rvb2Qgb3BlbiBmb3IgMzAgcyIsImVwb2NoIjoiMGI3NDQ4Y2UzZWY5ZjQ3MCIsInNlcSI6MTd9.ug1arMu1JxlVIdl2aRIvVoFgVm6A-oAEOcWBhTNtdok6r3tT2jOq4EO84_lgFioqFZz_m8yFlompd6AuCQ1pcg');
CREATE TABLE fleet_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT fleet_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "fleet_version" VALUES('2');
CREATE TABLE gateways (
	id TEXT NOT NULL, 
	name TEXT, 
	enrolment JSON NOT NULL, 
	revision BIGINT NOT NULL, 
	added_at DOUBLE NOT NULL, 
	online BOOLEAN NOT NULL, 
	last_seen DOUBLE, 
	alert_at DOUBLE, 
	status JSON, 
	has_alarm BOOLEAN NOT NULL, 
	in_lockdown BOOLEAN NOT NULL, 
	epoch TEXT, 
	seq BIGINT NOT NULL, 
	first_seq BIGINT NOT NULL, 
	complete_to BIGINT NOT NULL, 
	fill_at DOUBLE, 
	PRIMARY KEY (id)
);
INSERT INTO "gateways" VALUES('store-17','West Street 西街店','{"gateway": "store-17", "doors": ["front", "locker-12"], "keys": [{"kty": "EC", "crv": "P-256", "x": "cwvLOld4RmYhFpkgqn9WGBi6zkGXhGQ9BXgsiOIclGc", "y": "2D0Ws4utso5Iw8aio3JBLdTHZ7ckrkOvc0lFTyPgLm0", "kid": "gateway-ec374818"}]}',1,1.7985417721153080464e+09,0,1.79854183171593403822e+09,1.79854191042532539366e+09,'{"iss": "store-17", "iat": 1798541831.713, "clock_trusted": true, "online": true, "version": "0.1.0", "features": ["configure", "grant", "inspect", "key_doors", "pass", "revoke", "set_schedule"], "key_ids": ["fleet-25c27552", "assistant-460b8e57", "recovery-3416c34f"], "keys_version": 0, "config_version": 1, "config_hash": "ceb93cc23e599a36", "epoch": "0b7448ce3ef9f470", "seq": 17, "alarms": [], "doors": {"front": {"lock": "locked", "contact": "open", "mode": "normal", "schedule_version": 1, "alarms": ["held_open"]}, "locker-12": {"lock": "released", "contact": "unknown", "mode": "normal", "alarms": []}}, "readers": {"entrance": {"online": true, "alarms": []}}}',1,0,'0b7448ce3ef9f470',17,1,17,NULL);
CREATE TABLE service (
	instance TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	leader TEXT, 
	lease_until DOUBLE NOT NULL, 
	following BOOLEAN NOT NULL, 
	PRIMARY KEY (instance)
);
INSERT INTO "service" VALUES('a7a0f1161a6e',1,'90a47f927e2845d386cad2a19b3e0dde',0.0,0);
CREATE TABLE wishes (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	gateway TEXT NOT NULL, 
	action TEXT NOT NULL, 
	door TEXT, 
	credential TEXT, 
	content JSON NOT NULL, 
	version BIGINT, 
	state TEXT NOT NULL, 
	reason TEXT, 
	detail TEXT, 
	caller TEXT NOT NULL, 
	key_id TEXT, 
	command_id TEXT, 
	must_repeat BOOLEAN NOT NULL, 
	attempts INTEGER NOT NULL, 
	due_at DOUBLE, 
	created_at DOUBLE NOT NULL, 
	changed_at DOUBLE NOT NULL, 
	FOREIGN KEY(gateway) REFERENCES gateways (id) ON DELETE CASCADE
);
INSERT INTO "wishes" VALUES(1,'store-17','grant','front','cca92bc9c6d1f7d53600','{}',NULL,'stored',NULL,NULL,'backend','fleet-25c27552','09560002-7ace-4086-9e73-7e3c8daa2426',0,1,NULL,1.79854177293443846701e+09,1.79854177305436420441e+09);
INSERT INTO "wishes" VALUES(2,'store-17','grant','front','d68c5fa4fee48fe10f35','{}',NULL,'stored',NULL,NULL,'backend','fleet-25c27552','992bd152-e474-4cad-a345-2b91c136043b',0,1,NULL,1.79854177309823012355e+09,1.79854177324523210523e+09);
INSERT INTO "wishes" VALUES(3,'store-17','revoke','front','a98abead4cea3245e67b','{}',NULL,'stored',NULL,NULL,'backend','fleet-25c27552','ee3590d4-ed41-4a79-a517-289db59d1908',0,1,NULL,1.79854177330707359306e+09,1.79854177332922554014e+09);
INSERT INTO "wishes" VALUES(4,'store-17','set_schedule','front',NULL,'{"hours": {"time_zone": "Asia/Shanghai", "weekly": [{"days": ["sun"], "from": "03:00", "to": "03:01"}]}}',1,'stored',NULL,NULL,'backend','fleet-25c27552','17e59823-ab61-4041-a623-9557ecc8266a',0,1,NULL,1.79854177335677480695e+09,1.79854177339423871046e+09);
INSERT INTO "wishes" VALUES(5,'store-17','configure',NULL,NULL,'{"settings": {"doors": {"front": {"pulse_s": 2}}}}',1,'stored',NULL,NULL,'backend','fleet-25c27552','5b4de9a1-abbc-4737-b92a-575c3ac1b51a',0,1,NULL,1.79854177340661072724e+09,1.79854177345354104044e+09);
INSERT INTO "wishes" VALUES(6,'store-17','lockdown','locker-12',NULL,'{"sub": "repair"}',NULL,'pending',NULL,NULL,'backend','fleet-25c27552','3e2bada8-8ac7-44b7-bd74-2902616d08c1',0,1,1.79854186140940570828e+09,1.79854186038951516148e+09,1.79854186038951516148e+09);
CREATE INDEX ix_audit_at ON audit (at);
CREATE INDEX ix_audit_gateway ON audit (gateway);
CREATE INDEX ix_conditions_active ON conditions (active);
CREATE INDEX deliveries_due ON deliveries (receiver, due_at);
CREATE INDEX events_of_a_store ON events (gateway, id);
CREATE UNIQUE INDEX events_once ON events (gateway, epoch, seq);
CREATE INDEX ix_events_command_id ON events (command_id);
CREATE INDEX ix_events_received_at ON events (received_at);
CREATE INDEX gateways_behind ON gateways (id) WHERE seq > complete_to;
CREATE INDEX ix_gateways_alert_at ON gateways (alert_at);
CREATE INDEX ix_gateways_revision ON gateways (revision);
CREATE INDEX commands_to_settle ON commands (settle_at, gateway);
CREATE INDEX ix_commands_created_at ON commands (created_at);
CREATE INDEX credentials_of_a_store ON credentials (gateway, id);
CREATE INDEX ix_wishes_due_at ON wishes (due_at);
CREATE INDEX wishes_of_a_store ON wishes (gateway, state, action);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('audit',16);
INSERT INTO "sqlite_sequence" VALUES('events',27);
INSERT INTO "sqlite_sequence" VALUES('deliveries',18);
INSERT INTO "sqlite_sequence" VALUES('credentials',5);
INSERT INTO "sqlite_sequence" VALUES('wishes',6);
COMMIT;
