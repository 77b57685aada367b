visual_organization:
  sorting: [planning]
