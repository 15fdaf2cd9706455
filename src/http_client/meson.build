sources += files('http_client.c', 'transfer.c')
