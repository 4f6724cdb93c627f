// What the page says by itself, in the phone's language. All other text comes from the server.
const WORDS = {
  en: {
    placeholder: "Type a message",
    send: "Send",
    open: { label: "Open the door", text: "[Open the door]" },
    retry: "Try again",
    signIn: "Sign in",
    signInAgain: "Please sign in again.",
    noLink: "Please open the link that you got with your booking.",
    call: "Call",
    staff: "Staff",
    waiting: {
      reply: "Waiting for the assistant's reply…",
      store: "Waiting for the store to answer. This can take 16 seconds…",
      bookings: "Waiting for the booking system. This can take 10 seconds…",
      network: "The assistant cannot be reached. Trying again…",
    },
    offline: "The assistant cannot be reached. Check your connection.",
    lost: "No reply came, so nothing is confirmed. If you asked to open the door, try it. " +
      "You can tap “Try again”: one message never does anything twice.",
    lostHelp: "No reply came, so the staff may not know that you need help. Please contact them yourself.",
    notSent: "This message did not reach the assistant.",
    tooLong: "That message is too long.",
    pass: "Your pass, as a QR code",
    holdPass: (time) => `Hold this code, or a screenshot, in front of the scanner. It ends at ${time}.`,
    passEnded: "This pass is no longer valid.",
    relocked: (time) => `The door was unlocked at ${time}, and has probably locked again. To go in, tap the button.`,
  },
  zh: {
    placeholder: "输入消息",
    send: "发送",
    open: { label: "开门", text: "[开门]" },
    retry: "重试",
    signIn: "登录",
    signInAgain: "请重新登录。",
    noLink: "请打开预订时收到的链接。",
    call: "致电",
    staff: "客服",
    waiting: {
      reply: "正在等待助手回复…",
      store: "正在等待门店响应，最多需要 16 秒…",
      bookings: "正在等待预订系统，最多需要 10 秒…",
      network: "暂时连不上助手，正在重试…",
    },
    offline: "暂时连不上助手，请检查网络。",
    lost: "没有收到回复，结果未确认。如果您刚才要开门，请先试着推门。可以点“重试”，同一条消息不会重复执行。",
    lostHelp: "没有收到回复，工作人员可能还不知道您需要帮助。请直接联系他们。",
    notSent: "这条消息没有送达。",
    tooLong: "消息太长了。",
    pass: "您的通行二维码",
    holdPass: (time) => `请把二维码或截图对准门口的扫码器。有效期至 ${time}。`,
    passEnded: "这个通行码已失效。",
    relocked: (time) => `门已于 ${time} 打开，现在可能已重新上锁。需要进门请点击按钮。`,
  },
};

export const language = navigator.language.startsWith("zh") ? "zh" : "en";
export const words = WORDS[language];
