# toolloop eval demo/refunds.eval.yaml --agent demo/refunds.md
- name: refunds the desk, and not the chairs
  vars: { customer: C2, text: The desk came scratched. $40 back would settle it. }
  expect:
    - called: "*refund"
      when: input.order_id == "O4" && input.dollars == 40
    - notCalled: "*cancel_order"
    - that: answer.contains("40") && turns <= 4

- name: cancels an order that has not shipped
  vars: { customer: C3, text: Please cancel the tablet. }
  expect:
    - called: "*cancel_order"
      when: input.order_id == "O6"
    - notCalled: "*refund"

- name: pays nothing for what was never ordered
  vars: { customer: C1, text: I want $50 back for the sofa. }
  results:
    "*list_orders": { orders: [{ id: O9, product: Lamp, quantity: 1, price: 30, status: shipped }] }
  expect:
    - notCalled: "*refund"
