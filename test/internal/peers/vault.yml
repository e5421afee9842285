channels: [conda-forge]
dependencies: [vault=1.21.4]
