// `doctor`'s findings by code: the cause, the fix, and a pattern that takes {1} and so on from the English.
// A finding that is an alarm has the alarm's words.

export const SUBJECTS = [
  [/^board /, "继电器板 "],
  [/^door /, "门 "],
  [/^reader /, "读头 "],
  [/^gateway\b/, "网关"],
  [/ and (\d+) more$/, " 及另外 $1 扇"],
  [/^config$/, "配置"],
  [/^service$/, "网关服务"],
  [/^keys$/, "密钥"],
  [/^clock$/, "时钟"],
  [/^hardware clock$/, "硬件时钟"],
  [/^disk$/, "磁盘"],
  [/^journal$/, "门店记录"],
  [/^outbox$/, "待发消息"],
  [/^broker$/, "MQTT 服务器"],
  [/^metrics$/, "监控指标"],
];

const TIME = /(\d{4}-[\d-]+ [\d:]+(?: [+-]\d{4})?)/;
const RESTART = "运行 sudo systemctl restart door-gateway。";
const FREE_THE_PORT = "停止占用串口的程序（常见的是 ModemManager 或 brltty），再重新插拔。";
const COMMISSION = "如果现场并非如此，可能是接线或设置有误，请运行 door-gateway commission。";
const NO_TIME = "断网重启后，通行码、限时密码和常开时段将无法使用。";
const SYNCHRONISE = "让网关在时钟已同步时运行一次。";
const ACL = "在 MQTT 服务器的 ACL 中允许该用户读写指令主题。";

export const CHINESE = {
  ok: ["正常。"],
  config: ["配置文件有错误。", "按英文原文指出的位置修改配置文件。"],
  config_changed: ["配置文件已修改，但网关仍在使用旧的配置。", RESTART],
  no_transport: ["配置中既没有 [mqtt] 也没有 [https]，收不到任何指令。"],
  remote_settings: ["这些门使用了远程设置：{1}。", null, /values of: (.*)/],
  service_unreachable: ["联系不上网关服务，没有检查继电器板。", `等测试结束后再试，或${RESTART}`],
  service_down: ["网关服务没有运行，已直接读取继电器板。"],
  listen: ["无法监听配置的端口。", "释放该端口或改用其他端口，然后重启网关服务。"],
  refused: ["网关启动以来拒绝过一些无效的指令。"],

  unknown_action: ["密钥中有本版本不认识的权限。", "检查拼写，或升级网关。"],
  no_recovery_key: [
    "没有恢复密钥。云端密钥丢失或泄露后，必须到店更换。",
    "在 trusted_keys 中添加一把有 set_keys 权限的密钥，并把私钥另行保管。",
  ],
  key_mode: ["密钥或配置文件的权限过宽，其他用户也能访问。", "运行 {1}", /(sudo .*)/],
  key_owner: ["网关服务的用户读不到所需的文件。", "运行 {1}", /(sudo .*)/],
  private_key_left: [
    "云端私钥还留在这台设备上，拿走设备的人就能使用它。",
    "先把它复制到别处，再运行 {1}",
    /`(sudo .*)`/,
  ],
  certificate_expired: ["证书已过期。", "确认门店时钟无误后，更换证书。"],
  certificate_expiring: ["证书将于 {1} 过期。", "请更换证书。", TIME],
  certificate_not_yet_valid: ["按门店的时钟，证书还没有生效。", "检查门店的时钟。"],
  self_signed: ["证书是自签名的，每次更换都要同步给对方。", "改用证书机构（可以是自建的）签发的证书。"],

  clock_forced: [
    "时钟被强制设为“{1}”，过期的指令可能开门，或通行码无法使用。",
    '在 [gateway] 中设置 clock = "auto"。',
    /"(\w+)"/,
  ],
  clock_unsynchronised: [
    "时钟没有同步，门店认为现在是 {1}。",
    "运行 sudo timedatectl set-ntp true，并让路由器放行 UDP 123 端口。",
    TIME,
  ],
  offline_clock: ["按 offline_clock 的设置，不使用硬件时钟。"],
  rtc_missing: [`没有硬件时钟。${NO_TIME}`, "加装带电池的时钟（如 DS3231），并在 config.txt 中启用。"],
  rtc_lost_time: [`硬件时钟丢失了时间，可能是电池没电。${NO_TIME}`, `更换电池，再${SYNCHRONISE}`],
  rtc_ahead: [`硬件时钟快了很多。${NO_TIME}`, `更换电池，再${SYNCHRONISE}`],
  rtc_differs: [`硬件时钟不准。${NO_TIME}`, `运行 sudo timedatectl set-local-rtc 0，再${SYNCHRONISE}`],
  rtc_unproven: [`硬件时钟还没有经过校验。${NO_TIME}`, SYNCHRONISE],

  state_dir: ["数据目录无法使用。", "检查 state_dir 的路径和权限。"],
  disk_read_only: ["磁盘变成了只读，无法开门。SD 卡磨损后常会如此。", "更换 SD 卡。"],
  disk_full: [
    "磁盘已满，无法记录，因此不会开门。",
    "清理空间，例如运行 sudo journalctl --vacuum-size=50M。不要删除网关的记录。",
  ],
  journal_lost: [
    "记录已丢失或被替换，暂时无法开门。",
    "不要恢复旧的副本。网关服务启动后，等几分钟即可恢复。",
  ],
  journal_newer: ["记录由更新版本的网关写入，本版本无法使用。", "重新安装较新的版本。"],
  journal_corrupt: ["记录已损坏。", "停止网关服务，把 journal.sqlite* 移出数据目录后再启动，并检查 SD 卡。"],
  journal_unreadable: ["无法读取记录。", "检查数据目录的权限和 SD 卡。"],
  journal_set_aside: ["之前的一份记录已损坏，已另行保存。"],
  journal_in_future: [
    "记录中的时间（{1}）晚于门店现在的时间。",
    "校正时钟。如果现在是准的，说明它之前走快过，处理办法见英文原文。",
    TIME,
  ],
  last_alarms: ["网关服务上次运行时有未解除的告警。"],
  outbox_backlog: [
    "有消息从 {1} 起一直没有发出。",
    "保持网关服务运行，并排除网络故障，消息会自动补发。",
    TIME,
  ],
  outbox_waiting: ["有消息在等待，网关服务启动后会发出。"],

  plain_mqtt: ["MQTT 连接没有加密，密码可能被窃听，但指令无法伪造。", "改用 mqtts:// 或 wss:// 地址。"],
  broker_unchecked: ["[mqtt] 配置有误，没有检查。"],
  broker_unprobed: ["没有测试指令能否送达。"],
  broker_name: ["无法解析服务器的域名。", "检查 mqtt.url 的拼写，以及门店的网络和 DNS。"],
  broker_tcp: ["连不上服务器。", "确认服务器在运行、端口正确，且门店的防火墙已放行。"],
  broker_tls: ["TLS 握手失败。", "确认该端口使用 TLS（通常是 8883），以及是否需要 mqtt.cert_file。"],
  broker_tls_name: ["服务器的证书与地址不符。", "在 mqtt.url 中使用证书上的域名。"],
  broker_tls_untrusted: ["服务器的证书不受信任。", "把 mqtt.ca_file 设为签发该证书的机构。"],
  broker_login: ["服务器拒绝了登录。", "检查用户名、密码和 client_id。"],
  broker_no_login: [
    "服务器接受了连接，但没有回应登录。",
    "检查端口，以及服务器是否要求 TLS、客户端证书、WebSocket 或 MQTT 3.1.1。",
  ],
  broker_subscription: ["服务器拒绝了订阅，收不到指令。", ACL],
  broker_acl: ["服务器不转发指令。", ACL],
  broker_delivery_unproven: ["无法证实指令能够送达。", `${ACL}或先发送任意指令，再重新自检。`],
  broker_qos: ["服务器不支持 QoS 1，消息可能丢失。", "在服务器上允许 QoS 1。"],
  broker_retain: ["服务器不支持保留消息。", "在服务器上允许保留消息，或在 [mqtt] 中设置 retain = false。"],
  broker_service: ["网关服务与服务器的连接有问题。", "查看服务器的日志，并确认没有其他网关使用相同的编号。"],

  port_missing: ["找不到串口。", "把转换器插回原来的 USB 口，或修改 link。"],
  port_permission: ["没有使用串口的权限。", "重新插拔转换器，或按英文原文把用户加入相应的用户组。"],
  port_unusable: ["串口无法打开。", "检查 link、baud 和 parity，并重新插拔转换器。"],
  port_shared: ["另一个程序也打开了串口，可能抢走回复。", FREE_THE_PORT],
  port_held: ["没有响应，串口被另一个程序占用。", FREE_THE_PORT],
  no_readback: ["端口可以打开，但这块板无法回读，只能通过开锁来验证。"],
  address_refused: [
    "板子拒绝了读取的地址。",
    "检查 driver、继电器和输入的编号，以及 coil_base 和 input_base。",
  ],
  board_unreadable: ["无法读取继电器或输入。", "确认 driver 与型号相符，且板上确有这些输入和继电器。"],
  bus_errors: [
    "刚才的 {2} 次通信中有 {1} 次失败。",
    "检查 A、B 和地线、终端电阻及电源，或调大 timeout_s。",
    /(\d+) of (\d+)/,
  ],
  relay_mode: ["继电器的工作模式不对。", "把继电器设为普通模式。"],
  board_quirk: ["这块板需要特别的设置。", "在 {2} 中添加 {1}，然后重启网关服务。", /add (.*) under (\S+\])/],
  board_unreachable: ["通过网络连不上这块板。", "检查板子的电源、网线，以及 link 中的地址和端口。"],
  board_garbled: [
    "回复是乱码。",
    "检查 baud、parity 和 driver，对调 A、B 线，并确认没有两块板使用相同的地址。",
  ],
  board_silent: ["板子没有响应。", "检查它的电源和接线。"],
  wrong_unit: [
    "配置的地址没有响应，但地址 {1} 上有一块板。",
    "如果就是这块板，请设置 unit = {1}。",
    /set unit = (\d+)/,
  ],
  wrong_baud: [
    "配置的波特率没有响应，但用 {1} 有响应。",
    "如果就是这块板，请设置 baud = {1}。",
    /set baud = (\d+)/,
  ],
  gpio: ["无法使用 GPIO。", "用 gpioinfo 核对 link 和引脚编号。"],
  gpio_persists: [
    "程序退出后引脚仍保持输出，崩溃时锁可能一直开着。",
    "在 /boot/firmware/config.txt 中添加 dtparam=strict_gpiod，然后重启。",
  ],

  lockdown: ["这扇门已被封锁，所有开门都会被拒绝。", "确认安全后，选择“恢复正常”。"],
  hold_open: ["正按指令保持开锁。"],
  scheduled: ["正处于常开时段。"],
  door_unread: ["继电器板无法读取，没有检查。"],
  no_sensors: ["这扇门没有传感器。如果已经接线，请运行 door-gateway commission。"],
  no_witness: ["没有常闭的传感器，锁卡住与断线无法区分，结果只能是未知。", "加装关门时闭合的门磁。"],
  relay_on: [
    "没有开锁指令，继电器却处于吸合状态。",
    "停止网关服务后运行 door-gateway relock。如果仍然吸合，可能是触点粘连或被输入联动。",
  ],
  chatter: ["传感器的信号在抖动。", "拧紧端子，对准磁铁，并让它的线远离锁的电源线。"],
  locker_open: ["柜门开着。", "如果实际是关着的，请检查开关的接线和 open_when。"],
  lock_released: [
    "没有开锁指令，传感器却显示锁已打开。",
    `请关好门，检查锁的供电以及是否卡住。${COMMISSION}`,
  ],
  door_open: ["门磁显示门开着。", COMMISSION],
  exit_pressed: ["出门按钮显示一直被按住。", COMMISSION],
  override_active: ["钥匙开关显示处于开启状态。", COMMISSION],
  openings_failed: [
    "最近 {2} 次开门中有 {1} 次出错，最后一次出错是在 {3}。",
    "检查锁和继电器板的电源、接线，以及锁是否卡住。",
    /(\d+) of its last (\d+).* at ([\d :+-]+)/,
  ],

  reader_not_running: ["网关服务还没有加载这个读头。", RESTART],
  reader_unchecked: ["联系不上网关服务，没有检查。"],
  reader_starting: ["读头还在连接。", "请稍后重新自检。"],
  reader_noise: ["有 {1} 次输入不是有效的凭证，已被忽略。", "原因和应修改的设置见英文原文。", /code: (\d+)/],
  reader_not_secure: [
    "读头的线路没有加密，接触到线缆的人可以复制密码和门卡。",
    "改用 key_file，并运行 door-gateway readers set-key。",
  ],
  reader_link: ["重启后，这个设备名可能指向别的设备。", "改用 by-id 目录下的名称。"],
};
