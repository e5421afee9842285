naming: topic
level: BACKWARD_TRANSITIVE
subjects:
  orders-value: shop/order.avsc
  payments-value:
    file: shop/payment.proto
    level: FULL
  labels-value:
    file: label.json
    type: JSON
  returns-value:
    file: shop/return.avsc
    references:
      - name: shop.Address
        subject: shop.Address
