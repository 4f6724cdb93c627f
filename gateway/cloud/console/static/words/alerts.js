export const WORDS = {
  alerts: ["Alerts", "告警"],
  allAlerts: ["All alerts", "全部告警"],
  noAlerts: ["No alert is active.", "当前没有告警。"],
  urgent: ["Urgent", "紧急"],
  theCustomer: ["Customer", "查看顾客"],
  acknowledge: ["Acknowledge", "确认告警"],
  acknowledgedBy: ["Acknowledged by {0}", "已由 {0} 确认"],
};
